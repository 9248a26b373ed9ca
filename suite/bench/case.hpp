#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <fusedstep/results/report.hpp>

namespace fusedstep::suite {

struct CheckResult {
  std::string digest;
  std::string fault;              ///< Empty if the result is right.
  std::int64_t wrong_values = 0;  ///< Over all ranks.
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
  virtual void run() = 0;
  /// What to time in turns with `run`, by role: "limit" and "baseline".
  virtual std::map<std::string, TimedOp> companions() = 0;
  /// Adds what there is beyond times and their ratios. Call it last.
  virtual void add_figures(double seconds, results::CaseResult& result) = 0;
};

}  // namespace fusedstep::suite
