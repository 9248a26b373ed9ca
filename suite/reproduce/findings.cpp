#include <algorithm>
#include <array>

#include <fmt/format.h>

#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/text_format.hpp>
#include <fusedstep/suite/reproduce/findings.hpp>

namespace fusedstep::suite {
namespace {

std::size_t count_verdicts(const std::vector<Finding>& findings, BitsVerdict verdict) {
  return std::ranges::count(findings, verdict, &Finding::verdict);
}

/// Returns whether a field of a context describes the machine, the build or how the job used them.
bool describes_setting(const std::string& name) {
  static constexpr auto starts = std::to_array<std::string_view>(
      {"commit", "build.", "machine.", "hosts", "ranks", "threads", "device", "simd",
       "kernel_launcher", "auto_transport", "loaded_nccl", "tuning.", "modules", "environment."});
  return std::ranges::any_of(starts,
                             [&](std::string_view start) { return name.starts_with(start); });
}

/// Returns whether the file describes a machine. A checkpoint has at most its commit.
bool records_machine(const Record& record) {
  return std::ranges::any_of(record.contexts, [](const results::ContextFields& fields) {
    return fields.size() > fields.count("commit");
  });
}

/// Shortens a text from the file, so that one long cell does not widen every row.
std::string clipped(const std::string& text) {
  constexpr std::size_t most = 400;
  return text.size() > most ? text.substr(0, most) + "..." : text;
}

std::string format_verdicts(const std::vector<Finding>& findings) {
  const auto or_dash = [](const std::string& digest) {
    return digest.empty() ? "-" : digest.substr(0, 32);
  };
  std::vector<results::TextRow> rows{{"bits", "in the file", "here", "case"}};
  std::string remarks;
  for (const Finding& finding : findings) {
    rows.push_back({to_string(finding.verdict), or_dash(finding.recorded_digest),
                    or_dash(finding.digest), clipped(finding.id)});
    if (finding.remark.empty()) continue;
    remarks += results::printable(clipped(finding.id) + ": " + clipped(finding.remark)) + '\n';
  }
  return results::format_columns(results::printable(std::move(rows)), "<") +
         (remarks.empty() ? "" : '\n' + remarks);
}

std::string format_setting(const Record& record,
                           const std::vector<results::ContextDifference>& differences) {
  if (differences.empty()) {
    if (record.contexts.empty()) return "";
    return records_machine(record) ? "\nNothing differs about the machines and the builds.\n"
                                   : "\nThe commit is the same.\n";
  }
  std::vector<results::TextRow> rows{{"what differs", "in the file", "here"}};
  for (const auto& [name, before, after] : differences)
    rows.push_back({clipped(name), clipped(before), clipped(after)});
  return '\n' + results::format_columns(results::printable(std::move(rows)), "<");
}

std::string conclusion_of(const std::vector<Finding>& findings) {
  const std::size_t same = count_verdicts(findings, BitsVerdict::same);
  const std::size_t failed = count_verdicts(findings, BitsVerdict::failed);
  const std::size_t left_out = count_verdicts(findings, BitsVerdict::not_compared);
  const std::size_t tried = findings.size() - left_out;
  const std::size_t others = tried - same - failed;
  std::string text = same == tried
                         ? fmt::format("Reproduced: the bits are the same in {} of {}.", same,
                                       results::pluralize(tried, "case"))
                         : fmt::format("Not reproduced: the bits are the same in {} of {}.", same,
                                       results::pluralize(tried, "case"));
  if (others > 0) text += fmt::format(" They differ in {}.", others);
  if (failed > 0)
    text += fmt::format(" {} failed to run here.", results::pluralize(failed, "case"));
  if (left_out > 0) {
    text += fmt::format(" The file has no bits to compare for {}.",
                        results::pluralize(left_out, "other case"));
  }
  return text;
}

}  // namespace

const char* to_string(BitsVerdict verdict) {
  constexpr std::array names{"same", "different", "wrong", "failed", "not compared"};
  return names.at(static_cast<std::size_t>(verdict));
}

Finding judge_case(const RecordedCase& recorded, const results::CaseResult& result) {
  Finding finding{.id = recorded.id,
                  .verdict = BitsVerdict::different,
                  .recorded_digest = recorded.digest,
                  .digest = result.digest};
  if (result.status == results::Status::wrong) {
    finding.verdict = BitsVerdict::wrong;
    finding.remark = "the result here is wrong: " + result.reason;
  } else if (result.status != results::Status::ok) {
    // A training that ran to its end there and diverges here has taken other steps.
    if (!result.details.contains("diverged_step")) finding.verdict = BitsVerdict::failed;
    finding.remark = result.reason;
  } else if (!recorded.fault.empty()) {
    finding.remark = "the result is right here, but was wrong in the file: " + recorded.fault;
  } else if (const boost::json::value* difference = result.details.if_contains(difference_detail)) {
    finding.remark = results::plain_text(*difference);
    if (finding.remark.empty()) finding.verdict = BitsVerdict::same;
  } else if (!result.digest.empty() && result.digest == recorded.digest) {
    finding.verdict = BitsVerdict::same;
  }
  return finding;
}

std::vector<results::ContextDifference> setting_differences(const Record& record,
                                                            const boost::json::object& context) {
  if (record.contexts.empty()) return {};
  std::vector<const results::ContextFields*> recorded;
  recorded.reserve(record.contexts.size());
  for (const results::ContextFields& fields : record.contexts) recorded.push_back(&fields);
  const results::ContextFields here = results::flatten_context(context);
  std::vector<results::ContextDifference> found = results::differences(recorded, {&here});
  std::erase_if(found, [whole = records_machine(record)](const results::ContextDifference& one) {
    return whole ? !describes_setting(one.name) : one.name != "commit";
  });
  return found;
}

ExitCode exit_code_of(const std::vector<Finding>& findings) {
  if (count_verdicts(findings, BitsVerdict::different) > 0 ||
      count_verdicts(findings, BitsVerdict::wrong) > 0)
    return ExitCode::wrong;
  return count_verdicts(findings, BitsVerdict::failed) > 0 ? ExitCode::failure : ExitCode::ok;
}

std::string format_findings(const Record& record, const std::vector<Finding>& findings,
                            const std::vector<results::ContextDifference>& differences) {
  std::string text = format_verdicts(findings) + format_setting(record, differences) + '\n';
  for (const std::string& note : record.notes)
    text += results::printable(results::without_home(note)) + '\n';
  return text + conclusion_of(findings) + '\n';
}

}  // namespace fusedstep::suite
