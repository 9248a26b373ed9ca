#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fusedstep/results/json_node.hpp>

// A report in memory, and its conversion to and from the JSON of report.schema.json.
namespace fusedstep::results {

inline constexpr std::string_view report_schema = "fusedstep-report/1";

/// A `wrong` case gave other bits than the reference, and a `failed` one did not run to its end.
enum class Status : std::uint8_t { ok, wrong, failed, skipped };

struct Metric {
  double value;
  std::string unit;
  std::string better;  ///< "lower" or "higher".
};

/// The times of an operation whose samples alternate with those of a case, such as its limit loop.
struct OpSamples {
  std::string name;
  std::vector<double> samples;
};

/// The result of one benchmark case. docs/formats.md describes the members.
struct CaseResult {
  std::string id;
  json::object params;
  Status status = Status::ok;
  std::string reason = {};  ///< Why the status is not `ok`.
  std::string digest = {};  ///< Empty if the case was not checked.
  std::vector<double> samples = {};
  /// The operations that were timed in turns with the case, by role: "limit" or "baseline".
  std::map<std::string, OpSamples> interleaved_ops = {};
  std::map<std::string, Metric> metrics = {};
  /// Findings that are not metrics, such as the slowest rank.
  json::object details = {};
  std::vector<OpSamples> peers = {};  ///< The times of other tools, from scripts/peers.
  /// The paths that were taken, such as a kernel's vector width. They are not part of what the case
  /// is, so nothing that compares results reads them.
  json::object choices = {};

  /// Whether the result was compared with the reference. A training has a digest even if it was
  /// not.
  bool checked() const;
  std::optional<double> metric(const std::string& name) const;
  /// Returns a parameter as plain text, or an empty string if the case lacks it.
  std::string param(std::string_view name) const;
};

struct Report {
  json::object context;  ///< The command, build, machine and environment of the run.
  std::vector<CaseResult> cases = {};
  bool complete = false;  ///< Whether the run reached its last case.
  json::object advice = {};
  /// A sweep's scaling. It is derived from the cases, and read only so that `pin` keeps it.
  json::array scaling = {};
  json::object fleet = {};  ///< The host lists of `accept`, likewise.

  /// Returns a member of the context as plain text, or an empty string if there is none.
  std::string context_text(std::string_view name) const;
};

std::string_view to_string(Status status);
/// Returns NaN if there are no samples.
double median(std::vector<double> samples);

/// Returns 1 if a case is wrong, 4 if one failed or none ran, and otherwise 0.
int exit_code_of(const std::vector<CaseResult>& cases);

/// Returns the report as JSON, without secrets or the home folder (see redact.hpp).
json::value to_json(const Report& report);

/// Returns the member "schema" of any JSON value, or an empty string if it has none.
std::string schema_of(const json::value& document);
/// Throws `std::invalid_argument` unless the schema is `wanted`. The message says whether the file
/// is of another format or of a newer release.
void require_schema(const Node& top, std::string_view wanted);

/// Reads a report from a parsed document or from a file, and redacts it. Throws
/// `std::invalid_argument` if it is not a report of this version.
Report report_from(const Node& top);
Report read_report(const std::string& path);

}  // namespace fusedstep::results
