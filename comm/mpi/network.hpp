#pragma once

#include <string_view>

// Decides whether long messages between nodes are split into chunks. That helps only Open MPI's TCP
// transport. RDMA, transfers from device memory and other MPI libraries are faster without it.
namespace fusedstep::detail {

/// How one rank's messages leave its node. Both ends of a message must split it alike.
struct Network {
  bool is_open_mpi_tcp = false;
  bool takes_device_pointers = false;
};

/// Returns whether Open MPI uses TCP between nodes. `pml` and `btl` are its MCA parameters of those
/// names, or empty. Without them it prefers an RDMA adapter, if the node has one.
bool open_mpi_takes_tcp(std::string_view pml, std::string_view btl, bool has_rdma);

/// Returns this rank's network. `always_stage` is as in `MpiOptions`.
Network find_network(bool always_stage);

/// Returns whether the messages between two ranks are split.
inline bool splits_messages(const Network& one, const Network& other) {
  return (one.is_open_mpi_tcp || other.is_open_mpi_tcp) && !one.takes_device_pointers &&
         !other.takes_device_pointers;
}

}  // namespace fusedstep::detail
