#pragma once

#include <fusedstep/suite/checkpoint/shelf.hpp>
#include <fusedstep/suite/checkpoint/state.hpp>

// Both are collective, and throw `Damaged` or `Refusal` on all ranks.
namespace fusedstep::checkpoint {

Found peek_checkpoint(Transport& transport, const Shelf& shelf, const Candidate& candidate);

/// Fills the state's arrays, and restores it.
Found load_checkpoint(Transport& transport, const Shelf& shelf, const Candidate& candidate,
                      State& state);

}  // namespace fusedstep::checkpoint
