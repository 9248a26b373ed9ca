#pragma once

#include <string>
#include <vector>

namespace fusedstep::results {

/// Copies reports into the one file `out`, which `compare` takes as a side, and returns how many.
/// Throws `std::invalid_argument` if they would not pass the gate against themselves, or if `out`
/// holds anything but a baseline.
std::size_t pin_baseline(const std::vector<std::string>& paths, const std::string& out,
                         bool allow_failed);

}  // namespace fusedstep::results
