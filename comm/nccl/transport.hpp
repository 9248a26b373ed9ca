#pragma once

#include <fusedstep/comm/nccl_transport.hpp>

namespace fusedstep::detail {

/// Implements `nccl_transport`. `reaches` says whether NCCL can use the executor's memory, which is
/// the one thing that differs between the real library and the tests' stand-in.
std::shared_ptr<Transport> open_nccl_transport(const std::shared_ptr<Transport>& host,
                                               const Executor& executor, const NcclOptions& options,
                                               bool reaches);

}  // namespace fusedstep::detail
