#pragma once

#include <string>
#include <vector>

#include <fusedstep/suite/checkpoint/checkpoint.hpp>

namespace fusedstep::suite {

/// Not collective. Compares this rank's state with a checkpoint, byte for byte.
/// @param state The optimizer's state.
/// @param run What `Folder::save` would be given, of which only the tensors' names count.
/// @param files The checkpoint's files.
/// @param is_whole Whether those are all of its files. If not, they may lack residuals.
/// @return Which arrays and counters differ, or an empty string if none does.
std::string state_difference(const StateDict& state, const checkpoint::Run& run,
                             const std::vector<std::string>& files, bool is_whole);

}  // namespace fusedstep::suite
