#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// Pieces of sentences.
namespace fusedstep::results {

/// Such as "1 case" or "3 launches".
std::string counted(std::size_t count, std::string_view noun);

/// Such as "a, b, c and 5 more".
std::string some_of(const std::vector<std::string>& items, std::size_t most = 3);

/// A ratio of 1.153 as "+15.3%".
std::string format_change(double ratio);

/// A metric's value with its unit, or "-" if it is not finite.
std::string format_value(double value, std::string_view unit);

}  // namespace fusedstep::results
