#pragma once

#include <cstdint>
#include <memory>

#include <mpi.h>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep {

struct MpiOptions {
  /// Longer transfers are split, since MPI counts are `int`. The same on all ranks.
  std::int64_t max_message_bytes = std::int64_t{1} << 30;
};

/// A transport over its own duplicate of `communicator`; creating and ending it are collective.
/// It calls MPI only from the calling thread, and stages device memory through the host.
std::shared_ptr<Transport> mpi_transport(MPI_Comm communicator, const MpiOptions& options = {});

}  // namespace fusedstep
