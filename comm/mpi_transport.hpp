#pragma once

#include <cstdint>
#include <memory>

#include <mpi.h>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep {

struct MpiOptions {
  /// Longer transfers are split, since MPI counts are `int`. The same on all ranks.
  std::int64_t max_message_bytes = std::int64_t{1} << 30;
  /// Seconds to wait for other ranks, or 0 for no limit. After that, and up to half a second to
  /// learn which ranks do not answer, a call throws, as do all later ones. `native_sum` has no
  /// limit.
  double timeout = default_timeout;
  /// Whether a GPU's bytes go through pinned host memory even if MPI says that it takes pointers to
  /// them.
  bool always_stage = false;
  /// A message moves in parts of so many bytes, and the receiver can start on the first: a multiple
  /// of 64 from 1,024 up, or 0 to suit the path. The same on all ranks. `native_sum` ignores it.
  std::int64_t pipeline_chunk = 0;
};

/// A transport of MPI messages, over its own duplicate of `communicator`. Creating and ending it
/// are collective. It calls MPI only from the calling thread, and waits for the device before it
/// sends.
std::shared_ptr<Transport> mpi_transport(MPI_Comm communicator, const MpiOptions& options = {});

struct WindowOptions {
  /// The most shared memory that a rank takes. It takes less if the node has little.
  std::int64_t bytes = 4 << 20;
  /// Whether a node without room for windows is an error. Otherwise its ranks use messages.
  bool required = false;
};

/// The same, but between the ranks of a node, bytes go through MPI shared windows. All ranks must
/// start its channels in one order.
std::shared_ptr<Transport> shared_window_transport(MPI_Comm communicator,
                                                   const MpiOptions& options = {},
                                                   const WindowOptions& windows = {});

}  // namespace fusedstep
