#include <algorithm>

#include <fusedstep/comm/nccl_transport.hpp>
#include <fusedstep/suite/cases/job_facts.hpp>

namespace fusedstep::suite {
namespace {

/// Returns the name of the device or the launcher that all ranks will have, or "mixed". The list of
/// `--device` counts the ranks of each host, and the hosts are not known yet, so all ranks are
/// assumed to be on one.
template <class Kind>
std::string planned_name(const JobOptions& options, int ranks, Kind DeviceChoice::* member) {
  const auto of_rank = [&](int rank) {
    return planned_choice(options.device, options.kernel_launcher, rank).*member;
  };
  const Kind first = of_rank(0);
  const auto listed = static_cast<int>(std::ranges::count(options.device, ',')) + 1;
  for (int rank = 1; rank < std::min(ranks, listed); ++rank) {
    if (of_rank(rank) != first) return "mixed";
  }
  return std::string(to_string(first));
}

}  // namespace

JobFacts facts_of(const Job& job) {
  return {.ranks = job.ranks().size(),
          .rank = job.ranks().rank(),
          .threads = job.placement().threads,
          .device = job.devices().kind,
          .kernel_launcher = job.devices().launcher,
          .seed = job.options().seed,
          .bucket_bytes = job.options().bucket_bytes,
          .why_no_nccl = job.devices().nccl_obstacle};
}

JobFacts planned_job(const JobOptions& options, int ranks) {
  return {.ranks = ranks,
          .threads = std::max(options.threads, 1),
          .device = planned_name(options, ranks, &DeviceChoice::device),
          .kernel_launcher = planned_name(options, ranks, &DeviceChoice::launcher),
          .seed = options.seed,
          .bucket_bytes = options.bucket_bytes,
          .why_no_nccl = detail::nccl_build_version().empty() ? "this build has no NCCL" : ""};
}

}  // namespace fusedstep::suite
