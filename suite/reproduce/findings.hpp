#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/suite/reproduce/record.hpp>

// Judges the cases that were run again, and puts the outcome into words.
namespace fusedstep::suite {

/// How a case's bits compare with those of the file.
enum class BitsVerdict : std::uint8_t {
  same,
  different,
  wrong,        ///< This job's result differs from the reference.
  failed,       ///< This job did not get to a result.
  not_compared  ///< The file has no result.
};

/// @param verdict Any verdict.
/// @return Its name in the table and in the report.
const char* to_string(BitsVerdict verdict);

/// The outcome of one recorded case.
struct Finding {
  std::string id;  ///< As the file has it.
  BitsVerdict verdict;
  std::string recorded_digest = {}, digest = {};
  std::string remark = {};  ///< What the digests do not say.
};

/// @param recorded A case that has a result in the file.
/// @param result Its result in this job.
/// @return How the two compare.
Finding judge_case(const RecordedCase& recorded, const results::CaseResult& result);

/// @param record A file.
/// @param context This job's context.
/// @return What differs about the machines and the builds, as far as the file records them.
std::vector<results::ContextDifference> setting_differences(const Record& record,
                                                            const boost::json::object& context);

/// @param findings The outcomes of all cases, of which at least one was run.
/// @return `wrong` if any case has other bits, else `failure` if any failed, and else `ok`.
ExitCode exit_code_of(const std::vector<Finding>& findings);

/// @param record The file, with its notes.
/// @param findings The outcomes of its cases.
/// @param differences What `setting_differences` gives.
/// @return The table, the differences and the conclusion, without control characters.
std::string format_findings(const Record& record, const std::vector<Finding>& findings,
                            const std::vector<results::ContextDifference>& differences);

}  // namespace fusedstep::suite
