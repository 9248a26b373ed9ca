#include <algorithm>

#include <fusedstep/results/fleet/measurements.hpp>
#include <fusedstep/results/report.hpp>

namespace fusedstep::results {

std::string_view to_string(Health health) {
  constexpr auto names = std::to_array<std::string_view>({"fine", "slow", "silent", "wrong"});
  return names.at(static_cast<std::size_t>(health));
}

bool is_time(std::string_view metric) {
  const auto* kind = std::ranges::find(fleet_metrics, metric, &FleetMetric::name);
  return kind == fleet_metrics.end() || kind->is_time();
}

void ProbeHistory::add(const ProbeResult& probe, int pass) {
  if (probe.health == Health::wrong && wrong_reason.empty()) wrong_reason = probe.reason;
  if (probe.health == Health::silent) {
    silent_reason = probe.reason;
    ++failures;
  }
  if (digest.empty()) digest = probe.digest;
  checks += probe.checks;
  Pass& current = passes_[pass];
  ++current.attempts;
  for (const auto& [name, value] : probe.metrics) {
    current.first.emplace(name, value);
    double& best = current.best.emplace(name, value).first->second;
    best = is_time(name) ? std::min(best, value) : std::max(best, value);
  }
}

std::optional<double> ProbeHistory::best(std::string_view metric) const {
  return over_passes(&Pass::best, metric);
}

std::optional<double> ProbeHistory::first(std::string_view metric) const {
  return over_passes(&Pass::first, metric);
}

int ProbeHistory::attempts_in(int pass) const {
  return passes_.contains(pass) ? passes_.at(pass).attempts : 0;
}

std::optional<double> ProbeHistory::over_passes(MetricValues Pass::* which,
                                                std::string_view metric) const {
  std::vector<double> values;
  for (const auto& [number, pass] : passes_) {
    const MetricValues& metrics = pass.*which;
    if (const auto found = metrics.find(metric); found != metrics.end())
      values.push_back(found->second);
  }
  return values.empty() ? std::nullopt : std::optional(median(values));
}

int HostRecord::count(std::string_view kind) const {
  return static_cast<int>(
      std::ranges::count_if(units, [&](const auto& unit) { return unit.second.kind == kind; }));
}

}  // namespace fusedstep::results
