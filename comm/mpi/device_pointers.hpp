#pragma once

namespace fusedstep::detail {

/// Whether the running MPI library says that it takes pointers to CUDA memory.
bool mpi_takes_cuda_pointers();

}  // namespace fusedstep::detail
