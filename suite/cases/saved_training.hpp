#pragma once

#include <cstdint>

#include <fusedstep/suite/cases/training_options.hpp>
#include <fusedstep/suite/checkpoint/checkpoint.hpp>

// Defines a training again from its checkpoint. These functions involve no other rank and write
// nothing. They throw `std::invalid_argument` with a message that says which flag is at fault.
namespace fusedstep::suite {

/// Returns the seed of the training that wrote a checkpoint.
std::uint64_t saved_seed(const checkpoint::Found& found);

/// What defines the case of `train` that goes on from a checkpoint.
struct ResumedTraining {
  Arguments arguments;
  SavedSettings settings;  ///< The value for `JobFacts::resumed`.
  /// The training, with whatever its searches found. While it lives, its data stay loaded.
  ValidatedTraining valid;
};

/// Completes the flags of `train` with a checkpoint's recipe, and finds its data or its model.
/// @param found The checkpoint.
/// @param given The flags. They may change the length, say where an input has moved to, or set what
///   the result does not depend on. All others must agree with the checkpoint.
/// @param job Its seed must agree too.
ResumedTraining resume_training(const checkpoint::Found& found, Arguments given,
                                const JobFacts& job);

/// Returns `resume_training(...).valid` for a job with the checkpoint's own seed.
ValidatedTraining validate_saved_training(const checkpoint::Found& found, const Arguments& given,
                                          JobFacts job);

}  // namespace fusedstep::suite
