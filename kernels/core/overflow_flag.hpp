#pragma once

#include <cstdint>

// Decisions that stay where kernels run, so that the host need not wait for them.
namespace fusedstep::detail {

/// Whether an earlier kernel has found an overflow. A new stamp for each finding saves clearing the
/// word. Without a word, none has.
struct OverflowFlag {
  const std::int64_t* word = nullptr;
  std::int64_t stamp = 0;
};

/// `constant`, times the ratio of two loss scales if they are given. After an overflow it is 1.
struct Factor {
  double constant = 1;
  const double* new_scale = nullptr;
  const double* old_scale = nullptr;
  OverflowFlag overflow = {};
};

/// What an exchange has to say of the gradients that an optimizer is given.
struct SkipCondition {
  OverflowFlag overflow = {};
  /// The loss scale that they were computed with, if it may have moved since.
  const double* scale = nullptr;
};

}  // namespace fusedstep::detail
