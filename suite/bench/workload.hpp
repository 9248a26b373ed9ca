#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/choices.hpp>
#include <fusedstep/results/report.hpp>

namespace fusedstep::suite {

/// The outcome of comparing a case with the reference. It is the same on all ranks.
struct CheckResult {
  std::string digest;
  std::string fault;              ///< The first difference, or empty if the result is right.
  std::int64_t wrong_values = 0;  ///< The sum over all ranks.
};

/// One operation to time.
struct TimedOp {
  std::string name;
  std::function<void()> run;
};

/// A case with its memory allocated. Every function is collective.
class Workload {
 public:
  Workload() = default;
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  virtual ~Workload() = default;

  /// Gives the arrays their first values. Call this or `check`, once, before anything else.
  virtual void prepare() = 0;
  /// Prepares, runs a few steps, and compares every bit with the reference.
  virtual CheckResult check() = 0;
  /// Runs the operation that is timed, once.
  virtual void run() = 0;
  /// Returns the operations to time in turns with `run`, by their role: "limit" is the least time
  /// that the hardware allows, and "baseline" is the usual way of doing the same work.
  virtual std::map<std::string, TimedOp> interleaved_ops() = 0;
  /// Not collective. Returns `TimingOptions::back_to_back` for `run` and for the operations that
  /// are timed in turns with it. It is the same on all ranks.
  virtual bool is_timed_back_to_back() const { return false; }
  /// Not collective. Returns the paths that `run` takes on this rank.
  virtual Choices choices() const { return {}; }
  /// Not collective. Returns the paths of the limit, which are the same on all ranks. Call it after
  /// `interleaved_ops`.
  virtual Choices limit_choices() const { return {}; }
  /// Adds the metrics other than times and their ratios, given the median time of `run`. Call it
  /// last, after `interleaved_ops`.
  virtual void add_metrics(double seconds, results::CaseResult& result) = 0;
};

}  // namespace fusedstep::suite
