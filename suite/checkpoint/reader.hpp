#pragma once

#include <fusedstep/suite/checkpoint/directory.hpp>
#include <fusedstep/suite/checkpoint/state_layout.hpp>

// Both functions are collective, and throw `Damaged` or `Refusal` on all ranks.
namespace fusedstep::checkpoint {

/// Reads a checkpoint's settings, notes and history, and none of its arrays.
Found peek_checkpoint(Transport& transport, const CheckpointDirectory& directory,
                      const Candidate& candidate);

/// Writes a checkpoint's values to the entries of `state`, whose layout is `layout`, and commits
/// them.
Found load_checkpoint(Transport& transport, const CheckpointDirectory& directory,
                      const Candidate& candidate, const StateLayout& layout, StateDict& state);

}  // namespace fusedstep::checkpoint
