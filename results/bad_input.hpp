#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <fmt/core.h>

namespace fusedstep::results {

/// Reports a user's mistake by throwing `std::invalid_argument`, which the program turns into exit
/// code 2.
template <class... Values>
[[noreturn]] void bad_input(fmt::format_string<Values...> format, Values&&... values) {
  throw std::invalid_argument(fmt::format(format, std::forward<Values>(values)...));
}

/// Returns `work()`. If that throws `std::invalid_argument`, the exception is thrown again with
/// "PLACE: " before its message.
template <class Work>
decltype(auto) with_error_prefix(const std::string& place, const Work& work) {
  try {
    return work();
  } catch (const std::invalid_argument& error) {
    if (place.empty()) throw;
    bad_input("{}: {}", place, error.what());
  }
}

}  // namespace fusedstep::results
