#pragma once

#include <memory>
#include <string>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep {

/// The settings of the NCCL transport.
struct NcclOptions {
  /// The seconds for which the oldest set of messages, with the kernels before it, may stay
  /// unfinished, or 0 for no limit. It also bounds connecting and closing. The default is 600.
  double timeout = default_timeout;
};

/// Creates a transport that sends messages between GPUs with NCCL. The messages are enqueued on a
/// CUDA stream, so the host does not wait for them. Creating and destroying the transport are
/// collective, and it must be destroyed before Kokkos is finalised.
///
/// A collective's `start` enqueues the whole call, and may wait for the other hosts to do so.
///
/// A watchdog thread polls for NCCL errors and for the time-out. On either it aborts the
/// communicator, which releases any thread that waits for the stream. The next `Executor::fence` or
/// read of a result then throws, as do all later calls.
///
/// @param host A transport of the same ranks, which carries the messages in host memory.
/// @param executor The CUDA executor whose stream is used. Each rank needs a GPU of its own.
/// @param options The settings.
/// @throws std::invalid_argument In a build without NCCL, or if any rank's executor is not CUDA's.
std::shared_ptr<Transport> nccl_transport(const std::shared_ptr<Transport>& host,
                                          const Executor& executor,
                                          const NcclOptions& options = {});

/// @return The library's name and version, such as "NCCL 2.28.9", or "" in a build without NCCL.
std::string nccl_library();

}  // namespace fusedstep
