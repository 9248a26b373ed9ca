#pragma once

#include <fusedstep/suite/checkpoint/header.hpp>

// A checkpoint stores the scalars of a state as the text attributes of its group "progress".
namespace fusedstep::checkpoint {

/// Returns the texts of the scalars that are present. Refuses one that would not read back.
Settings format_scalars(const StateDict& state);

/// Throws `Damaged` unless the texts have a valid value for each scalar that is not optional.
void require_valid_scalars(const StateDict& state, const Settings& texts);

/// Sets the scalars from texts that have passed that check.
void assign_scalars(StateDict& state, const Settings& texts);

}  // namespace fusedstep::checkpoint
