#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <fmt/core.h>

namespace fusedstep::results {

/// Throws the exception that stands for a user's mistake, which the program turns into exit code 2.
template <class... Values>
[[noreturn]] void bad_input(fmt::format_string<Values...> format, Values&&... values) {
  throw std::invalid_argument(fmt::format(format, std::forward<Values>(values)...));
}

/// Runs `work`, and puts `place` before the message of a refusal.
template <class Work>
decltype(auto) at_place(const std::string& place, const Work& work) {
  try {
    return work();
  } catch (const std::invalid_argument& error) {
    if (place.empty()) throw;
    bad_input("{}: {}", place, error.what());
  }
}

}  // namespace fusedstep::results
