#include <filesystem>

#include <fusedstep/suite/cli/profiled_job.hpp>
#include <fusedstep/suite/job/profile.hpp>

namespace fusedstep::suite {
namespace {

/// Collective. Returns the job's options with the knobs of `--profile`. A tuner loads the profile
/// that it is to write, if that exists, but leaves out the part that it is about to tune.
JobOptions options_with_profile(const Job& job, const CommandLine& line) {
  const std::string& written = line.run.profile;
  std::error_code absent;
  const bool loads =
      written.empty() ? !line.profile.empty()
                      : job.ranks().is_root() && std::filesystem::is_regular_file(written, absent);
  if (job.ranks().max(loads ? 1 : 0) == 0) return job.options();
  MachineProfile profile = broadcast_profile(job.ranks(), written.empty() ? line.profile : written);
  if (!written.empty()) profile.parts.erase(line.entry.kind->operation);
  return profiled_options(job, profile);
}

}  // namespace

ProfiledJob::ProfiledJob(const Ranks& ranks, const CommandLine& line)
    : unprofiled_(ranks, line.job),
      profiled_(unprofiled_, options_with_profile(unprofiled_, line)) {
  if (!profiled_.devices().shared_gpu_warning.empty())
    ranks.print_from_root(profiled_.devices().shared_gpu_warning);
}

}  // namespace fusedstep::suite
