#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <fusedstep/kernels/limits/traffic.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/suite/bench/check.hpp>
#include <fusedstep/suite/bench/exchange_twin.hpp>

namespace fusedstep::suite {

/// What the workloads of `optim`, `comm` and `step` have in common: their inputs, the check against
/// the reference, and the limit loop.
class TensorWorkload : public Workload {
 public:
  void prepare() final { load_gradients(0); }
  CheckResult check() final;
  Choices limit_choices() const final { return limit_choices_; }

 protected:
  TensorWorkload(const Job& job, WorkloadConfig config);

  /// Collective. Puts the gradients of a step in place.
  virtual void load_gradients(int step) = 0;
  /// Runs one operation of the check, and returns the optimizer's result if there was an update.
  virtual std::optional<StepResult> run_for_check() = 0;
  /// Returns the arrays to compare, in the order of `StepTwin::results`.
  virtual std::vector<CheckedArray> checked_arrays() const = 0;

  /// Collective. Returns a loop that makes these passes over memory and computes nothing. It
  /// has non-temporal stores only if those are faster.
  TimedOp make_limit(std::span<const detail::Traffic> passes);
  /// Adds `memory_traffic`, the bytes that the limit loop moves. With an optimizer, it also adds
  /// the `bandwidth` that follows from those and `seconds`, and `state_bytes`.
  void add_memory_metrics(const Optimizer* optimizer, double seconds,
                          results::CaseResult& result) const;
  /// Collective. Adds the relative `error` of the last exchange of the check, if there was a check.
  void add_error_metric(results::CaseResult& result) const;

  const Job& job() const { return job_; }
  const WorkloadConfig& config() const { return config_; }
  const StepInputs& inputs() const { return inputs_; }

 private:
  const Job& job_;
  WorkloadConfig config_;
  StepInputs inputs_;
  std::unique_ptr<detail::TrafficLoop> limit_;
  Choices limit_choices_;
  std::optional<SquaredError> error_;  ///< Summed over the slices that this rank has checked.
};

// Each of these is collective, and is defined in the file of its workload.
std::unique_ptr<Workload> make_optim_workload(const Job& job, const WorkloadConfig& config);
std::unique_ptr<Workload> make_comm_workload(const Job& job, const WorkloadConfig& config);
std::unique_ptr<Workload> make_distributed_step_workload(const Job& job,
                                                         const WorkloadConfig& config);
std::unique_ptr<Workload> make_native_step_workload(const Job& job, const WorkloadConfig& config);

}  // namespace fusedstep::suite
