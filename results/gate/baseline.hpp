#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/files.hpp>
#include <fusedstep/results/planted.hpp>

namespace fusedstep::results {

struct PinResult {
  std::size_t reports;  ///< How many reports were pinned.
  /// The cases whose runs differ so much, even as ratios, that the gate would miss a slowdown of
  /// 25%.
  std::vector<std::string> noisy_cases;
  PlantedReports planted = {};  ///< The pinned reports that have a planted fault or slowdown.
};

/// Copies the reports in `paths` into one baseline file, which `compare` takes as a side. Throws
/// `std::invalid_argument` if they would not pass the gate against themselves, or if one has a
/// planted fault or slowdown and `allow_planted` is false.
PinResult pin_baseline(const std::vector<std::string>& paths, OutputFile& out, bool allow_failed,
                       bool allow_planted);

struct AddedCases {
  std::vector<std::string> added;
  std::vector<std::string> refused;  ///< New cases that were wrong, failed or gave several digests.
};

/// Adds to a baseline the cases for which it has no result, and leaves its reports as they are.
/// Throws `std::invalid_argument` if the baseline cannot be read.
/// @param paths Reports, or folders of them.
/// @param baseline The file, which is replaced atomically if there is anything to add.
/// @param allow_planted Whether to take cases from reports with a planted fault or slowdown.
AddedCases add_new_cases(const std::vector<std::string>& paths, OutputFile& baseline,
                         bool allow_planted);

}  // namespace fusedstep::results
