#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <fusedstep/suite/cases/runner.hpp>

namespace fusedstep::suite {

/// The seconds per operation that were measured for a case, one number for each round.
struct CaseSamples {
  std::vector<double> own = {};
  /// The samples of the limit and the baseline, by the name of their metric, such as "limit_time".
  std::map<std::string, std::vector<double>> interleaved_ops = {};
};

/// Takes one case from its allocation to its result. A round of timing is `time_batch` followed by
/// `time_interleaved_ops`; taking turns like this lets a drift of the machine affect all alike.
///
/// Every function is collective. A case that is skipped, is wrong or fails on all ranks has ended:
/// it frees its memory, and the timing functions do nothing from then on.
class CaseRun {
 public:
  /// Allocates the case, checks it and warms it up. A case that times itself runs to its end. The
  /// arguments must outlive this object.
  CaseRun(const Job& job, const Case& definition, const RunOptions& options);

  /// Returns the number of operations in a batch, which never changes.
  std::int64_t iterations() const { return iterations_; }
  /// Runs a batch, and returns its seconds. A case that has timed itself returns that time.
  double time_batch();
  /// Runs a batch of the limit and of the baseline. Returns their seconds per operation, with the
  /// keys of `CaseSamples::interleaved_ops`.
  std::map<std::string, double> time_interleaved_ops();
  /// Works out the metrics and returns the result. Call it last.
  results::CaseResult finish(const CaseSamples& samples);

 private:
  /// Returns what is wrong with the result, or an empty string.
  std::string check();
  void start_timer();
  /// Runs `work`, and ends the case if that throws a `SharedFailure`.
  void attempt(const std::function<void()>& work);
  void end(results::Status status, const std::string& reason);

  const Job& job_;
  const Case& definition_;
  const RunOptions& options_;
  results::CaseResult result_;
  std::unique_ptr<Workload> workload_;
  std::map<std::string, TimedOp> interleaved_ops_;
  /// The timer has the case's own operation, followed by `interleaved_ops_`. It is null unless the
  /// case is being timed.
  std::unique_ptr<BatchTimer> timer_;
  std::int64_t iterations_ = 1;
};

}  // namespace fusedstep::suite
