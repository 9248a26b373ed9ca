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
/// CUDA stream, so the host does not wait for them, and they can be captured in a CUDA graph.
/// Creating and destroying the transport are collective. Destroy it after any graph that has
/// captured its messages, and before Kokkos is finalised.
///
/// A collective's `start` enqueues the whole call, and may wait for the other hosts to do so.
/// Messages reach the stream in the first `Transport::finish` that needs one of them, so all ranks
/// must start and finish their channels in the same order.
///
/// A watchdog thread polls for NCCL errors and for the time-out. On either it aborts the
/// communicator, which releases any thread that waits for the stream. The next `Executor::fence` or
/// read of a result then throws, as do all later calls.
///
/// @param host A transport of the same ranks, which carries the messages in host memory.
/// @param executor The CUDA executor whose stream is used. Each rank needs a GPU of its own.
/// @param options The settings.
/// @throws std::invalid_argument On all ranks, if any has an `nccl_obstacle` or is in a capture, or
///   if they have loaded different versions of NCCL.
std::shared_ptr<Transport> nccl_transport(const std::shared_ptr<Transport>& host,
                                          const Executor& executor,
                                          const NcclOptions& options = {});

/// Says whether this process can use NCCL with an executor. For a GPU's executor, it loads NCCL.
/// @param executor The executor that would be given to `nccl_transport`.
/// @return The reason why it cannot, such as a library that is missing or too old, or "" if it can.
std::string nccl_obstacle(const Executor& executor);

/// Loads NCCL, unless that has been done. A `libnccl.so.2` that the process already has is used.
/// Otherwise it is sought where the dynamic linker looks, and then where the build found it.
/// @return The library's name and version, such as "NCCL 2.28.9", or "" if none can be used.
std::string nccl_library();

namespace detail {

/// Returns the name and version in the build's `nccl.h`, or "" without NCCL. It loads nothing.
std::string nccl_build_version();

/// Returns why the ranks of `host` cannot use NCCL together, or "". The answer is the same on all
/// ranks. The call is collective in a build with NCCL.
std::string nccl_obstacle_of_ranks(Transport& host, const Executor& executor);

}  // namespace detail
}  // namespace fusedstep
