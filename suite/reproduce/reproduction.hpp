#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/suite/reproduce/findings.hpp>
#include <fusedstep/suite/reproduce/record.hpp>

namespace fusedstep::suite {

/// @param record A file's cases.
/// @return A text with a line for each case. Ranks whose texts are equal will do the same work.
std::string describe_work(const Record& record);

/// Runs the cases of a file again. Cases that are the same computation, such as the points of a
/// sweep over ranks and threads, run once. Its functions are collective, unless they are const.
class Reproduction {
 public:
  /// Validates every case, and throws `SharedFailure` if any cannot run on these ranks.
  /// @param job The ranks and their devices. Its seed is not used. It must outlive this object.
  /// @param record The cases, whose inputs have been located. It must outlive this object.
  /// @param writes_report Whether `run` will be given a path.
  Reproduction(const Job& job, const Record& record, bool writes_report);

  /// @return The files that the cases read.
  const std::vector<std::string>& inputs() const { return inputs_; }

  /// Runs the cases, and prints how their bits compare.
  /// @param command The program's command line, for the report.
  /// @param out Where the report goes, or empty for nowhere.
  /// @return The exit code, which is the same on all ranks.
  ExitCode run(const std::vector<std::string>& command, const std::string& out);

 private:
  const Job& job_with_seed(std::uint64_t seed);
  Case define(const RecordedCase& recorded);
  void require_runnable(const RecordedCase& recorded);
  results::CaseResult compute(const RecordedCase& recorded);
  /// Compares each case of the file with its computation in `report`, and notes the findings there.
  std::vector<Finding> judge_all(results::Report& report) const;

  const Job& job_;
  const Record& record_;
  /// The first case of each computation, in the file's order.
  std::vector<const RecordedCase*> computations_;
  /// For each case that has a result in the file, its position in `computations_`.
  std::map<const RecordedCase*, std::size_t> computation_of_;
  std::optional<Job> seeded_job_;
  /// Only the last case is kept, which bounds the memory that models and data sets take, and yet
  /// lets the next case share them.
  Case last_defined_;
  std::vector<std::string> inputs_;
};

}  // namespace fusedstep::suite
