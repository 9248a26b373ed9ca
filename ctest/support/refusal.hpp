#pragma once

#include <stdexcept>
#include <string>

namespace fusedstep::test {

/// Returns the message of the `std::invalid_argument` that `work` throws.
template <class Work>
std::string refusal_of(const Work& work) {
  try {
    work();
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "nothing was refused";
}

/// Returns the message of the `std::runtime_error` that `work` throws.
template <class Work>
std::string failure_of(const Work& work) {
  try {
    work();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "nothing failed";
}

}  // namespace fusedstep::test
