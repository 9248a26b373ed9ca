#pragma once

namespace fusedstep::detail {

/// Returns whether the running MPI library reports that it accepts pointers to CUDA memory.
bool mpi_takes_cuda_pointers();

}  // namespace fusedstep::detail
