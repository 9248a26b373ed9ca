#include <gtest/gtest.h>

#include <fusedstep/results/redact.hpp>

namespace fusedstep::results {
namespace {

TEST(Redact, ALauncherLosesEveryValueThatIsNotKnownToBeHarmless) {
  const std::pair<const char*, const char*> launchers[]{
      {"mpirun -x TOKEN=s3cret -n {ranks}", "mpirun -x TOKEN=*** -n {ranks}"},
      {R"(mpirun -x TOKEN="s3 --cret" --oversubscribe)", "mpirun -x TOKEN=*** --oversubscribe"},
      {"mpirun -x 'TOKEN=s3 cret'", "mpirun -x ***"},
      {"mpiexec -genv TOKEN s3cret -np 2", "mpiexec -genv *** *** -np 2"},
      {"srun --export=ALL,token=s3cret --mpi=pmix", "srun --export=*** --mpi=pmix"},
      {"token=s3cret srun", "*** srun"},
      {"sshpass -ps3cret ssh ada:s3cret@node env KEY=1", "sshpass *** *** *** env KEY=***"},
      {"wrap --password 1234 srun", "wrap --password *** srun"}};
  for (const auto& [typed, shown] : launchers) {
    EXPECT_EQ(without_secrets(typed), shown);
    EXPECT_EQ(without_secrets(shown), shown);
  }
}

TEST(Redact, ALauncherKeepsHowItPlacesRanks) {
  for (const char* launcher :
       {"", "none", "/opt/mpi/bin/mpirun --map-by slot:PE={threads} -x OMP_PROC_BIND=close",
        "srun -N 2 --ntasks={ranks} --cpu-bind=cores"})
    EXPECT_EQ(without_secrets(launcher), launcher);
}

TEST(Redact, FindsALauncherInEachPlaceOfAReport) {
  const auto report = [](const std::string& launcher) {
    return json::value{
        {"command", {"sweep", "--launcher", launcher, "--launcher=" + launcher, "A=b"}},
        {"sweep", json::object{{"launcher", launcher}}}};
  };
  EXPECT_EQ(format_json(redacted(report("env A=b"))), format_json(report("env A=***")));
}

}  // namespace
}  // namespace fusedstep::results
