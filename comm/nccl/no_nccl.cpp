// Stands in for the other files of this folder in a build without NCCL.
#include <fusedstep/comm/nccl_transport.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep {

std::shared_ptr<Transport> nccl_transport(const std::shared_ptr<Transport>& /*host*/,
                                          const Executor& /*executor*/,
                                          const NcclOptions& /*options*/) {
  detail::refuse("this build has no NCCL, which needs a Kokkos with CUDA; see docs/gpus.md");
}

std::string nccl_library() { return ""; }

}  // namespace fusedstep
