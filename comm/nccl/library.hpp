#pragma once

#include <string>
#include <vector>

#include <nccl.h>

namespace fusedstep::detail {

/// NCCL, loaded at run time. Nothing links against it, so a program starts on a node that lacks
/// it, and a job on CPUs never maps it.
struct NcclLibrary {
  /// Why the library cannot be used, or empty. The other members are valid only if it is empty.
  std::string obstacle;
  std::string name;  ///< Such as "NCCL 2.28.9".
  /// Whether this is the tests' stand-in, which serves the emulated GPU and not CUDA's.
  bool is_stand_in = false;

  decltype(&ncclGetErrorString) get_error_string = nullptr;
  decltype(&ncclGetLastError) get_last_error = nullptr;
  decltype(&ncclGetUniqueId) get_unique_id = nullptr;
  decltype(&ncclCommInitRankConfig) comm_init_rank_config = nullptr;
  decltype(&ncclCommGetAsyncError) comm_get_async_error = nullptr;
  decltype(&ncclCommFinalize) comm_finalize = nullptr;
  decltype(&ncclCommDestroy) comm_destroy = nullptr;
  decltype(&ncclCommAbort) comm_abort = nullptr;
  decltype(&ncclGroupStart) group_start = nullptr;
  decltype(&ncclGroupEnd) group_end = nullptr;
  decltype(&ncclSend) send = nullptr;
  decltype(&ncclRecv) recv = nullptr;
  decltype(&ncclAllReduce) all_reduce = nullptr;
};

/// Loads the first of `files` that `dlopen` accepts, and checks its version and its functions. A
/// library is never unloaded, since some of NCCL's threads last as long as the process.
NcclLibrary load_nccl(const std::vector<std::string>& files);

/// Returns the NCCL of this process, which the first call loads.
const NcclLibrary& nccl();

/// Throws `std::runtime_error` unless a call of `nccl()` has succeeded or is in progress.
void check_nccl(ncclResult_t code, const char* call);

}  // namespace fusedstep::detail
