#include <algorithm>

#include <fusedstep/comm/nccl_transport.hpp>
#include <fusedstep/suite/cases/job_facts.hpp>

namespace fusedstep::suite {
namespace {

/// Returns `JobFacts::device` for the `--device` list `names`. The list counts the ranks of each
/// host, and the hosts are not known yet, so all ranks are assumed to be on one.
std::string planned_device(const std::string& names, int ranks) {
  const Device first = device_in(names, 0, has_gpu_backend());
  const auto listed = static_cast<int>(std::ranges::count(names, ',')) + 1;
  for (int rank = 1; rank < std::min(ranks, listed); ++rank) {
    if (device_in(names, rank, has_gpu_backend()) != first) return "mixed";
  }
  return std::string(to_string(first));
}

}  // namespace

JobFacts facts_of(const Job& job) {
  return {.ranks = job.ranks().size(),
          .rank = job.ranks().rank(),
          .threads = job.placement().threads,
          .device = job.devices().kind,
          .seed = job.options().seed,
          .bucket_bytes = job.options().bucket_bytes,
          .why_no_nccl = job.devices().nccl_obstacle};
}

JobFacts planned_job(const JobOptions& options, int ranks) {
  return {.ranks = ranks,
          .threads = std::max(options.threads, 1),
          .device = planned_device(options.device, ranks),
          .seed = options.seed,
          .bucket_bytes = options.bucket_bytes,
          .why_no_nccl = nccl_library().empty() ? "this build has no NCCL" : ""};
}

}  // namespace fusedstep::suite
