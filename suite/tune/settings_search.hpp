#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep::tune {

/// A tuning parameter, such as a tile size, and the values to try for it.
struct Knob {
  std::string name;
  std::vector<std::string> values;  ///< The first is the default.
};

/// A value for each knob, by the knob's name.
using Setting = std::map<std::string, std::string>;

/// The options of `find_settings`. They must be the same on all ranks.
struct SettingsOptions {
  /// How many samples the search takes of each value.
  int rounds = 5;
  /// How many new pairs of samples, of the default and of the winner, confirm the winner. It must
  /// be from 10 to 1,000.
  int pairs = 20;
  /// The smallest gain that counts, as a fraction: 0.02 is a speedup of 1.02.
  double least_gain = 0.02;
};

/// The samples of one setting.
struct SettingTrial {
  std::string knob;  ///< The knob that was being varied.
  Setting setting;
  std::vector<double> seconds = {};  ///< The time of each sample on the slowest rank.
};

/// The paired comparison of the search's winner with the default.
struct Confirmation {
  Setting winner;
  std::vector<double> default_seconds = {}, winner_seconds = {};
  double speedup = 1;        ///< The median of the pairs' ratios.
  double least_speedup = 1;  ///< What the true median exceeds with 99.9% confidence.
  bool holds = false;        ///< Whether that bound is above 1, and the gain at least `least_gain`.
};

/// The result of `find_settings`.
struct SettingsSearch {
  std::vector<SettingTrial> trials = {};
  /// Empty if the default won the search.
  std::optional<Confirmation> confirmation = {};
  /// The winner if it was confirmed, and otherwise the default.
  Setting best = {};

  /// @return The speedup of `best` over the default.
  double speedup() const { return confirmation && confirmation->holds ? confirmation->speedup : 1; }
};

/// Takes one sample: it returns the seconds that the work takes with a setting. It should allocate
/// its memory anew, so that a lucky placement counts as noise and not as a gain.
using SettingSample = std::function<double(const Setting&)>;

/// Collective. Finds the fastest setting by coordinate descent: it varies one knob after another,
/// and interleaves the samples of a knob's values. A sign test on new samples must then confirm the
/// winner, which noise alone achieves at most once in 1,000 searches.
/// @param knobs The knobs in the order in which they are varied. They must be the same on all
///   ranks.
/// @param sample Times the work with a setting.
/// @param options By default there are 5 rounds and 20 pairs, and a gain must be 2% or more.
/// @param transport The ranks, of which the slowest counts. By default there is only this process.
/// @return All samples, and the setting to use.
/// @throws std::invalid_argument If the knobs, the options or a time are bad.
SettingsSearch find_settings(
    const std::vector<Knob>& knobs, const SettingSample& sample,
    const SettingsOptions& options = {},
    const std::shared_ptr<Transport>& transport = single_process_transport());

}  // namespace fusedstep::tune
