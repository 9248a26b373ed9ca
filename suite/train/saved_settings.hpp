#pragma once

#include <optional>
#include <string>

namespace fusedstep::suite {

/// What a resumed training takes from its checkpoint beside its options. All is unset if there is
/// no checkpoint.
struct SavedSettings {
  /// The learning rate and the batch size, as the checkpoint spells them. They stand in for the
  /// searches, which are not repeated.
  std::optional<std::string> lr = {}, batch = {};
  /// The value for `TrainingOptions::input_path`.
  std::string input_path = {};
};

}  // namespace fusedstep::suite
