#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/history/history.hpp>

// The verdicts that scripts/nightly has stored with its nights.
namespace fusedstep::results {

struct NightVerdict {
  std::string night;  ///< Its run id.
  std::int64_t exit_code = 0;
  /// Such as "fails with 3; code: optim/update/model=gpt2; noise: 2 cases".
  std::string words;
  bool is_plain_pass = false;  ///< Whether it passed with no finding but noise.
};

/// Returns the verdict of each run of the group that was a night, the oldest first. A night that
/// was cut short or had no baseline gets the exit code 4, and one whose verdict cannot be read 2.
/// @param group The runs on one kind of hardware.
std::vector<NightVerdict> night_verdicts(const HistoryGroup& group);

}  // namespace fusedstep::results
