#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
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
  std::int64_t bucket_bytes = 0, pipeline_chunk = 0;
  std::string transport = "auto";  ///< What a case's own "auto" stands for, if not the usual.
  /// The knobs that flags have set. No profile or tuner turns them.
  std::set<std::string> pinned;
  std::string profile, profile_digest;  ///< Of what has been loaded, for the report.
  double timeout = 600;                 ///< Seconds, for `Ranks::connect`.
  bool always_stage = false;
  /// This rank flips one bit of each result before it is checked.
  std::optional<int> faulty_rank;
  std::string label, run_id;  ///< Only for the report.
};

/// Returns `name`. Throws `std::invalid_argument` unless `--transport` takes it.
std::string known_transport(std::string_view name);

/// The ranks, with Kokkos started and a device chosen. Building it is collective.
class Job {
 public:
  Job(const Ranks& ranks, const JobOptions& options);
  /// One rank of `whole`, which must outlive it, as a job of its own on that instruction set.
  Job(const Job& whole, const Ranks& alone, const std::string& simd);

  /// All of `base`, which must outlive it, with other knobs. Collective.
  Job(const Job& base, JobOptions options);
  /// A job that has not been started, and has no executor: enough to define its cases.
  static Job dry_run(const Ranks& ranks, const JobOptions& options) { return {options, ranks}; }

  bool is_on_paper() const { return !executor_; }
  const Ranks& ranks() const { return ranks_; }
  const JobOptions& options() const { return options_; }
  const Placement& placement() const { return placement_; }
  const Executor& executor() const { return executor_.value(); }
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
  Job(const JobOptions& options, const Ranks& paper);
  Executor start_kokkos();

  const Ranks& ranks_;
  JobOptions options_;
  Placement placement_;
  DeviceChoice choice_;
  std::optional<KokkosRuntime> kokkos_;
  std::optional<Executor> executor_;
  Fleet fleet_;
  bool oversubscribed_;
  mutable std::map<std::string, std::shared_ptr<Transport>> transports_;
};

}  // namespace fusedstep::suite
