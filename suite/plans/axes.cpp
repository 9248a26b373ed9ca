#include <algorithm>

#include <fusedstep/suite/plans/axes.hpp>

namespace fusedstep::suite {

Axis* find_axis(Axes& axes, std::string_view name) {
  const auto found = std::ranges::find(axes, name, &Axis::name);
  return found != axes.end() ? &*found : nullptr;
}

std::vector<Arguments> combinations(const Axes& axes) {
  std::vector<Arguments> all(1);
  for (const Axis& axis : axes) {
    std::vector<Arguments> grown;
    grown.reserve(all.size() * axis.values.size());
    for (const Arguments& arguments : all) {
      for (const OptionValue& value : axis.values) grown.emplace_back(arguments)[axis.name] = value;
    }
    all = std::move(grown);
  }
  return all;
}

}  // namespace fusedstep::suite
