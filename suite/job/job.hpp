#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/suite/job/devices.hpp>
#include <fusedstep/suite/job/kokkos_runtime.hpp>
#include <fusedstep/suite/job/placement.hpp>
#include <fusedstep/suite/job/ranks.hpp>
#include <fusedstep/suite/job/runtime.hpp>

namespace fusedstep::suite {

/// The options that all computing commands have in common.
struct JobOptions {
  std::uint64_t seed = 0;
  int threads = 0;
  std::string device = "auto";
  std::string kernel_launcher = "auto";
  Tuning tuning;
  std::int64_t bucket_bytes = 0, pipeline_chunk = 0;
  /// The transport of the cases that ask for "auto". If this is "auto" too, the devices decide.
  std::string transport = "auto";
  /// The names of the knobs that flags have set. No profile or tuner may change them.
  std::set<std::string> fixed_knobs;
  /// The path and the digest of the tuning profile that was loaded, for the report.
  std::string profile, profile_digest;
  /// The most seconds that a rank waits for another.
  double timeout = 600;
  bool always_stage = false;
  /// This rank flips one bit of each result before it is checked.
  std::optional<int> faulty_rank;
  /// These are only copied to the report.
  std::string label, run_id;
};

/// Returns the list of `--device`. A lone "auto" becomes "cpu" if `--simd` names an instruction
/// set, since no GPU has one.
std::string asked_devices(const JobOptions& options);

/// Returns `name`. Throws `std::invalid_argument` unless `--transport` takes it.
std::string known_transport(std::string_view name);

/// A running job as one rank sees it: the ranks, their placement, and this rank's executor.
class Job {
 public:
  /// Chooses the threads and the device, and starts its launcher. The call is collective.
  Job(const Ranks& ranks, const JobOptions& options);
  /// Makes a one-rank job of this rank of `whole`, on the instruction set `simd`. `whole` must
  /// outlive it.
  Job(const Job& whole, const Ranks& alone, const std::string& simd);
  /// Makes a job with the ranks and devices of `base`, but with other knobs. `base` must outlive
  /// it. The call is collective.
  Job(const Job& base, JobOptions options);
  /// Returns a job that can be described but not run. It starts nothing, and has no executor.
  static Job dry_run(const Ranks& ranks, const JobOptions& options) { return {options, ranks}; }

  bool is_dry_run() const { return !executor_; }
  const Ranks& ranks() const { return ranks_; }
  const JobOptions& options() const { return options_; }
  const Placement& placement() const { return placement_; }
  const Executor& executor() const { return executor_.value(); }
  /// Returns whether all ranks compute on CPUs.
  bool all_on_host() const { return devices_.kind == "cpu"; }
  Device device() const { return choice_.device; }
  KernelLauncher kernel_launcher() const { return choice_.launcher; }
  const DeviceChoice& device_choice() const { return choice_; }
  /// Returns the CUDA device that this rank has open. With a Kokkos that has CUDA, a rank on the
  /// CPU has one too.
  std::optional<Gpu> gpu() const;
  const JobDevices& devices() const { return devices_; }
  /// Returns whether the CPUs of any rank are oversubscribed.
  bool oversubscribed() const { return oversubscribed_; }

  /// Returns the transport that `--transport` calls `asked`, for buffers in the executor's memory.
  /// The first call for a name opens that transport, and is collective.
  const std::shared_ptr<Transport>& transport(const std::string& asked = "auto") const;

 private:
  Job(const JobOptions& options, const Ranks& ranks);
  Executor start_launcher();
  /// Reports bad input if these ranks cannot use the transport `name`.
  void require_transport(const std::string& name) const;

  const Ranks& ranks_;
  JobOptions options_;
  Placement placement_;
  DeviceChoice choice_;
  std::optional<KokkosRuntime> kokkos_;
  std::optional<Executor> executor_;
  JobDevices devices_;
  bool oversubscribed_;
  mutable std::map<std::string, std::shared_ptr<Transport>> transports_;
};

}  // namespace fusedstep::suite
