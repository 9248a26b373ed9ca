#include <algorithm>
#include <cstdlib>
#include <set>

#include <fmt/core.h>

#include <fusedstep/results/planted.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

/// Returns the value that a report's command gave a flag, as "--flag=value" or "--flag value".
std::optional<std::string> value_in_command(const Report& report, const std::string& flag) {
  const json::value* command = report.context.if_contains("command");
  if (command == nullptr || !command->is_array()) return std::nullopt;
  const json::array& words = command->get_array();
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string word = plain_text(words[i]);
    if (word.starts_with(flag + '=')) return word.substr(flag.size() + 1);
    if (word == flag && i + 1 < words.size()) return plain_text(words[i + 1]);
  }
  return std::nullopt;
}

/// Returns whether a rank was slowed in a training, or in a launch from which it was resumed.
bool had_slow_rank(const CaseResult& result) {
  const json::value* launches = result.details.if_contains("earlier_launches");
  const auto was_slowed = [](const json::value& launch) {
    return launch.is_object() && launch.get_object().contains("slow_rank");
  };
  return result.params.contains("slow_rank") ||
         (launches != nullptr && launches->is_array() &&
          std::ranges::any_of(launches->get_array(), was_slowed));
}

}  // namespace

std::vector<std::string> planted_flags(const Report& report) {
  const json::value* warnings = report.context.if_contains("warnings");
  const bool fault = value_in_command(report, "--plant-fault").has_value() ||
                     (warnings != nullptr && warnings->is_object() &&
                      warnings->get_object().contains(planted_fault_warning));
  const std::string share = value_in_command(report, "--plant-slowdown").value_or("0");
  bool slowdown = std::strtod(share.c_str(), nullptr) > 0;
  bool slow_rank = false;
  // A plan, a sweep or a resumed run can have such cases although its own command has no flag.
  for (const CaseResult& result : report.cases) {
    slowdown = slowdown || result.details.contains("planted_slowdown");
    slow_rank = slow_rank || had_slow_rank(result);
  }
  std::vector<std::string> flags;
  if (fault) flags.emplace_back("--plant-fault");
  if (slowdown) flags.emplace_back("--plant-slowdown");
  if (slow_rank) flags.emplace_back("--slow-rank");
  return flags;
}

std::string planted_notice(const Report& report) {
  PlantedReports planted;
  planted.add("this report", planted_flags(report));
  return planted.empty() ? "" : fmt::format("\n{}\n", planted.sentence());
}

void PlantedReports::add(const std::string& name, const std::vector<std::string>& flags) {
  // The launches of a sweep follow one another, and are one report.
  if (flags.empty() || (!empty() && reports_.back().name == name && reports_.back().flags == flags))
    return;
  reports_.push_back({name, flags});
}

std::string PlantedReports::clause() const {
  std::vector<std::string> names;
  std::set<std::string> flags;
  for (const Entry& entry : reports_) {
    names.push_back(entry.name);
    flags.insert(entry.flags.begin(), entry.flags.end());
  }
  return fmt::format("{} {} made with {}", join_truncated(names),
                     names.size() == 1 ? "was" : "were",
                     join_truncated({flags.begin(), flags.end()}, 3));
}

std::string PlantedReports::sentence(std::string_view place) const {
  const bool has_fault = std::ranges::any_of(
      reports_, [](const Entry& entry) { return entry.flags.front() == "--plant-fault"; });
  return fmt::format("A {} was planted on purpose{}: {}.", has_fault ? "fault" : "slowdown", place,
                     clause());
}

json::array PlantedReports::as_json() const {
  json::array all;
  for (const auto& [name, flags] : reports_)
    all.push_back({{"report", name}, {"flags", json::array(flags.begin(), flags.end())}});
  return all;
}

}  // namespace fusedstep::results
