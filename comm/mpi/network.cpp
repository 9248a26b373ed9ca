#include <cstdlib>
#include <filesystem>

#include <mpi.h>

#include <fusedstep/comm/mpi/device_pointers.hpp>
#include <fusedstep/comm/mpi/network.hpp>
#include <fusedstep/kernels/core/device.hpp>

namespace fusedstep::detail {
namespace {

#ifdef OPEN_MPI
constexpr bool is_open_mpi = true;
#else
constexpr bool is_open_mpi = false;
#endif

std::string_view environment(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Linux lists InfiniBand, RoCE, Omni-Path and EFA adapters under `infiniband`, and Slingshot
/// adapters under `cxi`.
bool has_rdma_adapter() {
  const auto lists_any = [](const char* folder) {
    std::error_code missing;
    return !std::filesystem::is_empty(folder, missing) && !missing;
  };
  return lists_any("/sys/class/infiniband") || lists_any("/sys/class/cxi");
}

/// Returns whether a parameter such as "tcp,self" or "^openib" lets Open MPI use a component.
bool allows(std::string_view list, std::string_view component) {
  return list.empty() || list.starts_with('^') != (list.find(component) != std::string_view::npos);
}

}  // namespace

bool open_mpi_takes_tcp(std::string_view pml, std::string_view btl, bool has_rdma) {
  if (!allows(pml, "ob1") || !allows(btl, "tcp")) return false;
  const bool may_take_rdma = allows(pml, "ucx") || allows(pml, "cm") || allows(btl, "openib") ||
                             allows(btl, "ofi") || allows(btl, "uct");
  return !has_rdma || !may_take_rdma;
}

Network find_network(bool always_stage) {
  return {.is_open_mpi_tcp =
              is_open_mpi && open_mpi_takes_tcp(environment("OMPI_MCA_pml"),
                                                environment("OMPI_MCA_btl"), has_rdma_adapter()),
          .takes_device_pointers = !always_stage && has_cuda() && mpi_takes_cuda_pointers()};
}

}  // namespace fusedstep::detail
