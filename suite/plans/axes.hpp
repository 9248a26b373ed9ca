#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <fusedstep/suite/cases/option_value.hpp>

namespace fusedstep::suite {

/// The values that a command line or a plan lists for one option.
struct Axis {
  std::string name;
  std::vector<OptionValue> values;
};

/// There is a case for each combination of the axes' values.
using Axes = std::vector<Axis>;

/// Returns the axis of an option, or null if it has none.
Axis* find_axis(Axes& axes, std::string_view name);

/// Returns every combination of the values, in which the last axis changes fastest.
std::vector<Arguments> combinations(const Axes& axes);

}  // namespace fusedstep::suite
