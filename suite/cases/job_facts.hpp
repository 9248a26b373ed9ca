#pragma once

#include <cstdint>
#include <string>

#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/train/saved_settings.hpp>

namespace fusedstep::suite {

/// All that validating and naming a case needs to know of the job that will run it.
struct JobFacts {
  int ranks = 1;
  int rank = 0;
  int threads = 1;  ///< The threads of each rank.
  /// The name of a `Device`, or "mixed" if the ranks have several kinds.
  std::string device = "cpu";
  /// The name of a `KernelLauncher`, or "mixed".
  std::string kernel_launcher = "kokkos";
  std::uint64_t seed = 0;
  std::int64_t bucket_bytes = 0;
  /// Why NCCL cannot connect these ranks, or empty if it can.
  std::string why_no_nccl = {};
  /// The settings of the checkpoint that the job resumes, if there is one.
  SavedSettings resumed = {};
};

/// Returns the facts of a running job, as this rank sees them.
JobFacts facts_of(const Job& job);

/// Returns the facts that rank 0 would have in a job of `ranks` that is launched with `options`.
/// The device "auto" counts as the CPU.
JobFacts planned_job(const JobOptions& options, int ranks = 1);

}  // namespace fusedstep::suite
