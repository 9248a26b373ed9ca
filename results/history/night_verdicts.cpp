#include <filesystem>
#include <map>

#include <fmt/core.h>

#include <fusedstep/results/history/night_verdicts.hpp>
#include <fusedstep/results/json_node.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

NightVerdict read_night_verdict(const std::string& night, const std::string& path) {
  const json::value document = read_json(path);
  const Node top(document, path);
  NightVerdict verdict{.night = night, .exit_code = top.at("exit_code").count(), .words = "passes"};
  if (verdict.exit_code != 0) {
    verdict.words = fmt::format("fails with {}", verdict.exit_code);
  } else if (top.at("first_night").flag()) {
    verdict.words = "only made the baseline";
    return verdict;
  }
  std::map<std::string, std::vector<std::string>> findings;
  for (const Node& one : top.at("cases").items()) {
    const std::optional<Node> retest = one.find("retest");
    const std::string outcome = one.at("verdict").text();
    if (retest && outcome != "changed bits")
      findings[retest->at("cause").text()].push_back(one.at("id").text());
    if (!one.at("passes").flag() && !(retest && (outcome == "slower" || outcome == "machine")))
      findings[outcome].push_back(one.at("id").text());
  }
  for (const auto& [finding, ids] : findings) {
    verdict.words +=
        fmt::format("; {}: {}", finding,
                    finding == "noise" ? pluralize(ids.size(), "case") : join_truncated(ids, 2));
  }
  verdict.is_plain_pass = verdict.exit_code == 0 && findings.size() == findings.count("noise");
  return verdict;
}

}  // namespace

std::vector<NightVerdict> night_verdicts(const HistoryGroup& group) {
  std::vector<NightVerdict> verdicts;
  for (const Launch* launch : group.runs) {
    if (launch->run_id.empty() || launch->pinned) continue;
    const std::filesystem::path path =
        std::filesystem::path(launch->file.path).parent_path() / ".gate/comparison.json";
    if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) {
      if (std::filesystem::is_directory(path.parent_path(), absent))
        verdicts.push_back({.night = launch->run_id, .exit_code = 4, .words = "has no verdict"});
      continue;
    }
    try {
      verdicts.push_back(read_night_verdict(launch->run_id, path));
    } catch (const std::invalid_argument& error) {
      verdicts.push_back({.night = launch->run_id,
                          .exit_code = 2,
                          .words = "has an unreadable verdict: " + without_home(error.what())});
    }
  }
  return verdicts;
}

}  // namespace fusedstep::results
