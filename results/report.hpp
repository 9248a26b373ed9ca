#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fusedstep/results/json_node.hpp>

// The model of report.schema.json.
namespace fusedstep::results {

inline constexpr std::string_view report_schema = "fusedstep-report/1";

enum class Status : std::uint8_t { ok, wrong, failed, skipped };

struct Metric {
  double value;
  std::string unit;
  std::string better;  ///< "lower" or "higher".
};

/// Something timed in turns with a case.
struct Companion {
  std::string name;
  std::vector<double> samples;
};

struct CaseResult {
  std::string id;
  json::object params;
  Status status = Status::ok;
  std::string reason = {};
  std::string digest = {};  ///< Empty if the case was not checked.
  std::vector<double> samples = {};
  std::map<std::string, Companion> companions = {};  ///< By role: "limit" or "baseline".
  std::map<std::string, Metric> metrics = {};
  json::object details = {};  ///< Findings that are no figures of merit, such as the slowest rank.
  std::vector<Companion> peers = {};  ///< Other tools, from scripts/peers.

  /// A training has a digest even if it was not.
  bool checked() const;
  std::optional<double> metric(const std::string& name) const;
  /// As plain text, and empty if there is none.
  std::string param(std::string_view name) const;
};

struct Report {
  json::object context;
  std::vector<CaseResult> cases = {};
  bool complete = false;  ///< Whether the run reached its last case.
  json::object advice = {};
  json::array scaling = {};  ///< Of a sweep. It is worked out from the cases, and never read back.
  json::object fleet = {};   ///< Of `accept`, likewise.

  /// A member of the context as plain text, and empty if there is none.
  std::string about(std::string_view name) const;
};

std::string_view to_string(Status status);
double median(std::vector<double> samples);

/// A pass needs evidence: 1 if a case is wrong, 4 if one failed or if none ran, and otherwise 0.
int exit_code_of(const std::vector<CaseResult>& cases);

/// What is written and what is read are both `redacted`.
json::value to_json(const Report& report);

/// The member "schema" of any JSON, or nothing.
std::string schema_of(const json::value& document);
/// Throws `std::invalid_argument`, saying whether it is foreign or of a newer release.
void require_schema(const Node& top, std::string_view wanted);

/// These throw `std::invalid_argument` for what is not a report of this version.
Report report_from(const Node& top);
Report read_report(const std::string& path);

}  // namespace fusedstep::results
