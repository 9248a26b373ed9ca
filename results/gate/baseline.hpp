#pragma once

#include <string>
#include <vector>

namespace fusedstep::results {

struct Pinned {
  std::size_t reports;
  /// Cases whose runs differ so much, even as ratios, that the gate would miss a slowdown of 25%.
  std::vector<std::string> unsteady;
};

/// Copies reports into the one file `out`, which `compare` takes as a side.
/// Throws `std::invalid_argument` if they would not pass the gate against themselves.
Pinned pin_baseline(const std::vector<std::string>& paths, const std::string& out,
                    bool allow_failed);

}  // namespace fusedstep::results
