#pragma once

#include <string_view>

// Long messages between nodes are cut into parts for the sake of Open MPI's TCP transport alone.
// RDMA, transfers from a GPU's memory and other MPI libraries do better with whole ones.
namespace fusedstep::detail {

/// How one rank's messages leave its node. Both ends of a message must cut it alike.
struct Network {
  bool is_open_mpi_tcp = false;
  bool takes_device_pointers = false;
};

/// Whether Open MPI takes TCP between nodes. `pml` and `btl` are its parameters of those names, or
/// empty. Left to itself, it prefers an RDMA adapter.
bool open_mpi_takes_tcp(std::string_view pml, std::string_view btl, bool has_rdma);

/// Of this rank. `always_stage` is as in `MpiOptions`.
Network find_network(bool always_stage);

inline bool cuts_messages(const Network& one, const Network& other) {
  return (one.is_open_mpi_tcp || other.is_open_mpi_tcp) && !one.takes_device_pointers &&
         !other.takes_device_pointers;
}

}  // namespace fusedstep::detail
