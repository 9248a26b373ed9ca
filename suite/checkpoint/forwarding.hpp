#pragma once

#include <map>
#include <string>
#include <vector>

#include <fusedstep/suite/checkpoint/state_layout.hpp>

namespace fusedstep::checkpoint {

/// Collective. Fills the segments that this rank has found in no file that it can read, with bytes
/// that other ranks read and send. That is needed when the nodes do not share a file system.
/// `assigned` has the path of each part that this rank reads on behalf of all. Throws `Damaged` if
/// no file has a segment.
void forward_missing_segments(Transport& transport, const StateLayout& layout,
                              const std::vector<Segment>& missing,
                              const std::map<int, std::string>& assigned);

}  // namespace fusedstep::checkpoint
