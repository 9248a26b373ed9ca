#pragma once

#include <memory>
#include <string>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep {

struct NcclOptions {
  /// Seconds for which the oldest set of messages, and the kernels before it, may stay unfinished,
  /// or 0 for no limit. It also bounds connecting and ending.
  double timeout = default_timeout;
};

/// A transport whose messages between GPUs are NCCL's, on the stream of `executor`, so that the
/// host does not wait for them. `host` joins the same ranks, each with a GPU of its own, and
/// carries what hosts tell each other. Creating and ending it are collective, and it must end
/// before Kokkos.
///
/// A collective's `start` puts the whole call on the stream, for which it may wait for other hosts.
///
/// A thread watches for NCCL's errors and for the time-out, and then aborts, which ends any wait
/// for the stream. The next `Executor::fence` or read of a result throws, as do all later calls.
///
/// Throws `std::invalid_argument` in a build without NCCL, or if any rank's executor is not CUDA's.
std::shared_ptr<Transport> nccl_transport(const std::shared_ptr<Transport>& host,
                                          const Executor& executor,
                                          const NcclOptions& options = {});

/// Such as "NCCL 2.28.9", or empty in a build without it.
std::string nccl_library();

}  // namespace fusedstep
