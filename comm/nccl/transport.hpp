#pragma once

#include <fusedstep/comm/nccl_transport.hpp>

namespace fusedstep::detail {

/// `nccl_transport`, which is told whether NCCL can reach the executor's memory.
std::shared_ptr<Transport> open_nccl_transport(const std::shared_ptr<Transport>& host,
                                               const Executor& executor, const NcclOptions& options,
                                               bool reaches);

}  // namespace fusedstep::detail
