#pragma once

#include <string>
#include <vector>

#include <mpi.h>

// Finds the ranks that are at fault for a time-out. The rank that is waited for may itself be
// waiting, so a rank that times out sends a ping to all others. Each rank that is waiting in the
// transport sees the ping and sends its own. The ranks that stay silent have stalled or died.
namespace fusedstep::detail {

/// Returns whether another rank has sent a ping. Like any MPI call, this also makes progress.
bool ping_has_arrived(MPI_Comm communicator);

/// Pings all other ranks, and returns those from which no ping arrives within half a second.
std::vector<int> find_silent_ranks(MPI_Comm communicator);

/// Returns a text such as "rank 3" or "ranks 1, 2 and 40 more".
std::string name_ranks(std::vector<int> ranks);

}  // namespace fusedstep::detail
