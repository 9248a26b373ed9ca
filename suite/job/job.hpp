#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/suite/job/devices.hpp>
#include <fusedstep/suite/job/placement.hpp>
#include <fusedstep/suite/job/ranks.hpp>
#include <fusedstep/suite/job/runtime.hpp>

namespace fusedstep::suite {

/// What every command that computes takes.
struct JobOptions {
  std::uint64_t seed = 0;
  int threads = 0;
  std::string device = "auto";
  Tuning tuning;
  std::int64_t bucket_bytes = 0;
  double timeout = 600;  ///< Seconds, for `Ranks::connect`.
  bool always_stage = false;
  /// This rank flips one bit of each result before it is checked.
  std::optional<int> faulty_rank;
  std::string label, run_id;  ///< Only for the report.
};

/// The ranks, with Kokkos started and a device chosen. Building it is collective.
class Job {
 public:
  Job(const Ranks& ranks, const JobOptions& options);
  /// One rank of `whole`, which must outlive it, as a job of its own on that instruction set.
  Job(const Job& whole, const Ranks& alone, const std::string& simd);

  const Ranks& ranks() const { return ranks_; }
  const JobOptions& options() const { return options_; }
  const Placement& placement() const { return placement_; }
  const Executor& executor() const { return executor_; }
  /// Whether no rank computes on a GPU.
  bool all_on_host() const { return fleet_.kind == "cpu"; }
  Device device() const { return choice_.device; }
  const Fleet& fleet() const { return fleet_; }
  /// Whether any rank is.
  bool oversubscribed() const { return oversubscribed_; }

  /// For the executor's memory: one of those that `--transport` names. Collective.
  const std::shared_ptr<Transport>& transport(const std::string& asked = "auto") const;
  /// Refuses one that these ranks cannot have.
  void require_transport(const std::string& name) const;

 private:
  Executor start_kokkos();

  const Ranks& ranks_;
  JobOptions options_;
  Placement placement_;
  DeviceChoice choice_;
  std::optional<KokkosRuntime> kokkos_;
  Executor executor_;
  Fleet fleet_;
  bool oversubscribed_;
  mutable std::shared_ptr<Transport> nccl_;  ///< Unlike the others, it must end before Kokkos.
};

}  // namespace fusedstep::suite
