#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace fusedstep::suite {

/// The settings that a resumed training takes from its checkpoint, unless its own flags give them.
/// All are unset if there is no checkpoint.
struct SavedSettings {
  std::optional<std::int64_t> workers = {};
  /// The number of steps that the schedule was laid out for, if anything depended on it.
  std::optional<std::int64_t> schedule_steps = {};
  /// The step at which the saved training was to end.
  std::optional<std::int64_t> final_step = {};
  /// Whether no flag gave the saved training its length.
  bool has_default_length = false;
  /// The learning rate and the batch size, as the checkpoint spells them.
  std::optional<std::string> lr = {}, batch = {};
  /// Whether a search chose the learning rate, and the batch size.
  bool found_lr = false, found_batch = false;
};

}  // namespace fusedstep::suite
