#pragma once

#include <cstdint>

// The structs here refer to values that stay in the executor's memory. Kernels read them there, so
// the host does not have to wait for a GPU to learn of an overflow or a new loss scale.
namespace fusedstep::detail {

/// Says whether an earlier kernel found an overflow. That kernel writes `stamp` to `*word` if it
/// does. Each check uses a new stamp, so the word never has to be cleared. A null `word` means that
/// there is no overflow.
struct OverflowFlag {
  const std::int64_t* word = nullptr;
  std::int64_t stamp = 0;
};

/// The multiplier `constant * *new_scale / *old_scale`, or just `constant` if the two loss scales
/// are null. It is 1 if `overflow` is set.
struct ScaleFactor {
  double constant = 1;
  const double* new_scale = nullptr;
  const double* old_scale = nullptr;
  OverflowFlag overflow = {};
};

/// What a gradient exchange tells the optimizer about the gradients that it has produced.
struct SkipCondition {
  /// The optimizer skips its step if this is set.
  OverflowFlag overflow = {};
  /// The loss scale that the gradients were computed with, or null if it is the current one.
  const double* scale = nullptr;
};

}  // namespace fusedstep::detail
