#include <algorithm>
#include <map>

#include <fmt/core.h>

#include <fusedstep/results/fleet/assessment.hpp>
#include <fusedstep/results/fleet/host_list.hpp>
#include <fusedstep/results/page/sections.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

std::string detail_of(const CaseResult& result, std::string_view name) {
  const json::value* value = result.details.if_contains(name);
  return value != nullptr ? plain_text(*value) : "";
}

std::optional<double> percent_of_median(const CaseResult& result, std::string_view metric) {
  const json::value ratio = member_at(result.details, fmt::format("of_median/{}", metric));
  if (!ratio.is_number()) return std::nullopt;
  return 100 * ratio.to_number<double>();
}

Finding::Severity severity_of(const std::string& verdict) {
  if (verdict == "fine") return Finding::Severity::good;
  if (verdict == "slow") return Finding::Severity::warning;
  return verdict == "unchecked" ? Finding::Severity::neutral : Finding::Severity::bad;
}

/// Collects the cases of `accept` into a tile for each host, two charts and a table of causes.
class FleetView {
 public:
  explicit FleetView(const LatestResults& latest)
      : prefix_(latest.prefix),
        units_(by_host("Sockets and GPUs")),
        links_(by_host("Links, at both ends")) {
    for (const CaseResult& result : latest.cases) {
      if (result.id.starts_with("accept/unit/")) add_unit(result);
    }
    for (const CaseResult& result : latest.cases) {
      if (result.id.starts_with("accept/link/")) add_link(result);
    }
    links_.labels = units_.labels;
  }

  void add_to(Page& page) {
    if (tiles_.empty()) return;
    for (const auto& [verdict, hosts] : by_verdict_) {
      if (verdict == "fine") continue;
      page.findings.push_back(
          {verdict == "unchecked" ? Finding::Severity::warning : Finding::Severity::bad,
           fmt::format("{}{} of {} {}: {}", prefix_, hosts.size(), pluralize(tiles_.size(), "host"),
                       verdict, format_hosts(hosts))});
    }
    if (!bad_links_.empty()) {
      page.findings.push_back(
          {Finding::Severity::bad,
           fmt::format("{}{} at fault between good hosts: {}.", prefix_,
                       pluralize(bad_links_.size(), "link"), join_truncated(bad_links_))});
    } else if (by_verdict_["fine"].size() == tiles_.size()) {
      page.findings.push_back(
          {Finding::Severity::good,
           fmt::format("{}No fault was found in {}.", prefix_, pluralize(tiles_.size(), "host"))});
    }
    Section& section = page.section(
        "Fleet", "A tile for each host. Figures are set against the median of their like.");
    section.tiles.insert(section.tiles.end(), tiles_.begin(), tiles_.end());
    for (Chart* chart : {&units_, &links_}) {
      if (!chart->plots.empty()) section.charts.push_back(std::move(*chart));
    }
    section.tables.push_back(std::move(causes_));
  }

 private:
  Chart by_host(const char* title) const {
    const Axis hosts{"", Axis::Kind::labels};
    const Axis percent{"% of the median", Axis::Kind::from_zero};
    return {prefix_ + title, hosts, percent};
  }

  static void plot(Chart& chart, const CaseResult& result, std::size_t place) {
    for (const FleetMetric& kind : fleet_metrics) {
      if (const auto percent = percent_of_median(result, kind.name))
        chart.plot(std::string(kind.label), Plot::Style::small_dots)
            .add(static_cast<double>(place), *percent);
    }
  }

  void add_unit(const CaseResult& result) {
    const std::string host = result.param("host");
    if (places_.emplace(host, places_.size()).second) {
      const std::string verdict = detail_of(result, "host_verdict");
      units_.labels.push_back(host);
      by_verdict_[verdict].push_back(host);
      tiles_.push_back({severity_of(verdict), verdict == "fine" ? host : host + ": " + verdict});
      if (verdict != "fine")
        causes_.rows.push_back({host, verdict, detail_of(result, "host_cause")});
    }
    plot(units_, result, places_.at(host));
  }

  void add_link(const CaseResult& result) {
    for (const char* end : {"a", "b"}) {
      if (places_.contains(result.param(end))) plot(links_, result, places_.at(result.param(end)));
    }
    const std::string verdict = detail_of(result, "verdict");
    if (verdict == "fine" || detail_of(result, "explained") == "true") return;
    bad_links_.push_back(result.param("a") + " to " + result.param("b"));
    causes_.rows.push_back({bad_links_.back(), verdict, detail_of(result, "cause")});
  }

  std::string prefix_;
  Chart units_, links_;
  std::map<std::string, std::size_t> places_;
  std::map<std::string, std::vector<std::string>> by_verdict_;
  std::vector<Finding> tiles_;
  std::vector<std::string> bad_links_;
  Table causes_{{{"host or link", "verdict", "cause"}}};
};

}  // namespace

void add_fleet_section(const LatestResults& latest, Page& page) { FleetView(latest).add_to(page); }

}  // namespace fusedstep::results
