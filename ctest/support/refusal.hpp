#pragma once

#include <stdexcept>
#include <string>

namespace fusedstep::test {

/// The message of the `std::invalid_argument` that `work` throws.
template <class Work>
std::string refusal_of(const Work& work) {
  try {
    work();
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "nothing was refused";
}

}  // namespace fusedstep::test
