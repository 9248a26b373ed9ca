#include <cstdlib>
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

std::string warn_of_unused_kokkos_tool(const Job& job) {
  const char* const tool = std::getenv("KOKKOS_TOOLS_LIBS");
  if (tool == nullptr || *tool == '\0' || job.device_choice().starts_kokkos) return "";
  return "warning: KOKKOS_TOOLS_LIBS has no effect, since this run does not start Kokkos";
}

}  // namespace

ProfiledJob::ProfiledJob(const Ranks& ranks, const CommandLine& line)
    : unprofiled_(ranks, line.job),
      profiled_(unprofiled_, options_with_profile(unprofiled_, line)) {
  const JobDevices& devices = profiled_.devices();
  for (const std::string& warning : {profiled_.device_choice().warning, devices.shared_gpu_warning,
                                     devices.isolated_gpus_warning, devices.nccl_warning,
                                     warn_of_unused_kokkos_tool(profiled_)}) {
    if (!warning.empty()) ranks.print_from_root(warning);
  }
}

}  // namespace fusedstep::suite
