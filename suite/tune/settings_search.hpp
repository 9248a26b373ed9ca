#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep::tune {

struct Knob {
  std::string name;
  std::vector<std::string> values;  ///< The first is the default.
};

/// A value for each knob.
using Setting = std::map<std::string, std::string>;

/// They must be the same on all ranks, as must the knobs.
struct SettingsOptions {
  /// The samples of each value in the search.
  int rounds = 5;
  /// The fresh pairs of samples, of the default and the winner, that confirm it. At least 10.
  int pairs = 20;
  /// A smaller gain does not count.
  double least_gain = 0.02;
};

struct SettingTrial {
  std::string knob;  ///< The one that was being turned.
  Setting setting;
  std::vector<double> seconds = {};  ///< On the slowest rank.
};

struct Confirmation {
  Setting winner;
  std::vector<double> default_seconds = {}, winner_seconds = {};
  /// The median of the pairs' ratios, and what the true one exceeds with 99.9% confidence.
  double speedup = 1, least_speedup = 1;
  bool holds = false;
};

struct SettingsSearch {
  std::vector<SettingTrial> trials = {};
  /// None if the default won the search.
  std::optional<Confirmation> confirmation = {};
  /// The winner if it was confirmed, and otherwise the default.
  Setting best = {};

  double speedup() const { return confirmation && confirmation->holds ? confirmation->speedup : 1; }
};

/// One sample: the seconds that the work takes with a setting. It should allocate afresh, so that
/// luck with memory is part of the noise.
using SettingSample = std::function<double(const Setting&)>;

/// Collective. Turns one knob after another, with its values sampled in turns. Noise alone gets a
/// winner confirmed at most once in 1,000 searches. Throws `std::invalid_argument` for bad options.
SettingsSearch find_settings(
    const std::vector<Knob>& knobs, const SettingSample& sample,
    const SettingsOptions& options = {},
    const std::shared_ptr<Transport>& transport = single_process_transport());

}  // namespace fusedstep::tune
