#pragma once

#include <map>
#include <string>
#include <vector>

#include <fusedstep/suite/checkpoint/state.hpp>

namespace fusedstep::checkpoint {

/// Collective. Fills the pieces that this rank has found in no file of its own with what other
/// ranks read for it. `served` has the path of each part that this rank reads for all. Throws
/// `Damaged` if no file has a piece.
void relay(Transport& transport, State& state, const std::vector<Piece>& lacking,
           const std::map<int, std::string>& served);

}  // namespace fusedstep::checkpoint
