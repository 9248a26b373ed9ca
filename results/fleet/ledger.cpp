#include <algorithm>

#include <fusedstep/results/fleet/ledger.hpp>
#include <fusedstep/results/report.hpp>

namespace fusedstep::results {

std::string_view to_string(Health health) {
  constexpr auto names = std::to_array<std::string_view>({"fine", "slow", "silent", "wrong"});
  return names.at(static_cast<std::size_t>(health));
}

bool is_time(std::string_view figure) {
  const auto* kind = std::ranges::find(figure_kinds, figure, &FigureKind::name);
  return kind == figure_kinds.end() || kind->is_time();
}

void Record::add(const Probed& probed, int pass) {
  if (probed.health == Health::wrong && wrong.empty()) wrong = probed.reason;
  if (probed.health == Health::silent) {
    silence = probed.reason;
    ++failures;
  }
  if (digest.empty()) digest = probed.digest;
  checks += probed.checks;
  Pass& current = passes_[pass];
  ++current.looks;
  for (const auto& [name, value] : probed.figures) {
    current.first.emplace(name, value);
    double& best = current.best.emplace(name, value).first->second;
    best = is_time(name) ? std::min(best, value) : std::max(best, value);
  }
}

std::optional<double> Record::best(std::string_view figure) const {
  return over_passes(&Pass::best, figure);
}

std::optional<double> Record::first(std::string_view figure) const {
  return over_passes(&Pass::first, figure);
}

int Record::looks_in(int pass) const { return passes_.contains(pass) ? passes_.at(pass).looks : 0; }

std::optional<double> Record::over_passes(Figures Pass::* which, std::string_view figure) const {
  std::vector<double> values;
  for (const auto& [number, pass] : passes_) {
    const Figures& figures = pass.*which;
    if (const auto found = figures.find(figure); found != figures.end())
      values.push_back(found->second);
  }
  return values.empty() ? std::nullopt : std::optional(median(values));
}

int HostRecord::count(std::string_view kind) const {
  return static_cast<int>(
      std::ranges::count_if(units, [&](const auto& unit) { return unit.second.kind == kind; }));
}

}  // namespace fusedstep::results
