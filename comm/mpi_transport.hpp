#pragma once

#include <cstdint>
#include <memory>

#include <mpi.h>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep {

/// The settings of the two MPI transports. None of them changes a result.
struct MpiOptions {
  /// The length of the longest MPI message. Longer transfers are split, since MPI counts are `int`.
  /// It must be from 4 to `INT_MAX`, and the same on all ranks. The default is 1 GiB.
  std::int64_t max_message_bytes = std::int64_t{1} << 30;
  /// The seconds to wait for other ranks, or 0 for no limit. A call that has waited longer spends
  /// up to half a second finding the ranks that do not answer, and then throws, as do all later
  /// calls. The default is 600.
  double timeout = default_timeout;
  /// Whether a GPU's bytes are staged through pinned host memory even if MPI is CUDA-aware. The
  /// default is false.
  bool always_stage = false;
  /// The length of the chunks in which a message moves, so that the receiver can start on the first
  /// while the rest is sent. It must be a multiple of 64 from 1,024 up, and the same on all ranks.
  /// The default, 0, chooses a length that suits the path between each two ranks.
  std::int64_t pipeline_chunk = 0;
};

/// Creates a transport of point-to-point MPI messages. Creating and destroying it are collective.
/// It calls MPI only from the calling thread, and waits for the device before it sends.
/// @param communicator The ranks. The transport duplicates it, so the caller may free it.
/// @param options The settings.
/// @throws std::invalid_argument If an option is out of range or differs between the ranks.
/// @throws std::logic_error If MPI has not been initialised.
std::shared_ptr<Transport> mpi_transport(MPI_Comm communicator, const MpiOptions& options = {});

/// The settings of the shared-memory windows within a node.
struct WindowOptions {
  /// The most shared memory that a rank takes. It takes less if `/dev/shm` has little free space.
  /// The default is 4 MiB.
  std::int64_t bytes = 4 << 20;
  /// Whether all bytes within a node must go through windows, so that it is an error if a node
  /// cannot have them. By default its ranks use messages then, and also wherever a collective has
  /// measured those to be faster.
  bool required = false;
};

/// Creates a transport like `mpi_transport`, except that bytes between the ranks of one node can go
/// through MPI shared-memory windows. All ranks must start its channels in the same order.
/// @param communicator The ranks. The transport duplicates it, so the caller may free it.
/// @param options The settings that it has in common with `mpi_transport`.
/// @param windows The settings of the windows.
/// @throws std::invalid_argument As `mpi_transport`, and if required windows cannot be made.
std::shared_ptr<Transport> shared_window_transport(MPI_Comm communicator,
                                                   const MpiOptions& options = {},
                                                   const WindowOptions& windows = {});

}  // namespace fusedstep
