// Stands in for the other files of this folder in a build without NCCL.
#include <fusedstep/comm/nccl_transport.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep {

std::shared_ptr<Transport> nccl_transport(const std::shared_ptr<Transport>& /*host*/,
                                          const Executor& executor,
                                          const NcclOptions& /*options*/) {
  detail::refuse(nccl_obstacle(executor));
}

std::string nccl_obstacle(const Executor& /*executor*/) {
  return "this build has no NCCL, which needs CUDA and nccl.h; see docs/nccl.md";
}

std::string nccl_library() { return ""; }

std::string detail::nccl_build_version() { return ""; }

std::string detail::nccl_obstacle_of_ranks(Transport& /*host*/, const Executor& executor) {
  return nccl_obstacle(executor);
}

}  // namespace fusedstep
