#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/files.hpp>

namespace fusedstep::results {

struct PinResult {
  std::size_t reports;  ///< How many reports were pinned.
  /// The cases whose runs differ so much, even as ratios, that the gate would miss a slowdown of
  /// 25%.
  std::vector<std::string> noisy_cases;
};

/// Copies the reports in `paths` into one baseline file, which `compare` takes as a side. Throws
/// `std::invalid_argument` if they would not pass the gate against themselves.
PinResult pin_baseline(const std::vector<std::string>& paths, OutputFile& out, bool allow_failed);

}  // namespace fusedstep::results
