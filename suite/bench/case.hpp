#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <fusedstep/results/report.hpp>

namespace fusedstep::suite {

struct RunOptions;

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

/// A case whose settings have been checked, but that has allocated nothing yet.
struct Case {
  std::string id = {};
  boost::json::object params = {};
  double memory_bytes = 0;                                   ///< On this rank.
  std::function<std::unique_ptr<Workload>()> allocate = {};  ///< Collective.
  std::string note = {};
  /// Why it cannot run in this job, if so.
  std::string skip_reason = {};
  /// What this rank's machine lacks for it, if anything.
  std::string lack = {};
  /// The files that it reads, other than those in `params`.
  std::vector<std::string> inputs = {};
  /// What its defaults and shares came to. They enter `params` once the id is made.
  boost::json::object settled = {};
  /// In place of `allocate`, for a case that checks and times itself. Collective. Returns the
  /// fault, if the result is wrong.
  std::function<std::string(const RunOptions&, results::CaseResult&)> perform = {};
};

}  // namespace fusedstep::suite
