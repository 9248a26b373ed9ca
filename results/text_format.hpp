#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// Formats the counts, lists and values that appear in messages.
namespace fusedstep::results {

/// Returns the count with its noun, such as "1 case" or "3 launches".
std::string pluralize(std::size_t count, std::string_view noun);

/// Joins the first `limit` items and counts the rest, as in "a, b, c and 5 more".
std::string join_truncated(const std::vector<std::string>& items, std::size_t limit = 3);

/// Formats a ratio as a relative change: 1.153 gives "+15.3%".
std::string format_change(double ratio);

/// Formats a metric's value with its unit, or as "-" if it is not finite.
std::string format_value(double value, std::string_view unit);

}  // namespace fusedstep::results
