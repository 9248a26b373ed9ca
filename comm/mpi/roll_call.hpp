#pragma once

#include <string>
#include <vector>

#include <mpi.h>

// A rank that is waited for may itself be waiting. So one that runs out of patience calls the roll:
// it tells all others, each that is waiting does the same, and those that stay silent are at fault.
namespace fusedstep::detail {

/// Whether another rank has begun one. Like any MPI call, this also moves messages along.
bool roll_is_called(MPI_Comm communicator);

/// Takes part for up to half a second, and returns the ranks that did not.
std::vector<int> call_roll(MPI_Comm communicator);

/// "rank 3", or "ranks 1, 2 and 40 more".
std::string name_ranks(std::vector<int> ranks);

}  // namespace fusedstep::detail
