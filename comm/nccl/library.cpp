// The functions that need the real NCCL. The tests replace this file with their stand-in.
#include <nccl.h>

#include <fusedstep/comm/nccl/transport.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep {

std::shared_ptr<Transport> nccl_transport(const std::shared_ptr<Transport>& host,
                                          const Executor& executor, const NcclOptions& options) {
  return detail::open_nccl_transport(host, executor, options, detail::is_cuda(executor));
}

std::string nccl_library() {
  int code = 0;
  if (ncclGetVersion(&code) != ncclSuccess) return "NCCL";
  return detail::concat("NCCL ", code / 10000, '.', code / 100 % 100, '.', code % 100);
}

}  // namespace fusedstep
