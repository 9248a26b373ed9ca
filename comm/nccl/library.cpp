#include <stdexcept>
#include <string_view>

#include <dlfcn.h>

#include <fusedstep/comm/nccl/library.hpp>
#include <fusedstep/comm/nccl_transport.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep {
namespace detail {
namespace {

/// Returns the name of a version code. Before 2.9, a code had one digit for the minor version.
std::string nccl_name(int code) {
  const int major_unit = code < 10000 ? 1000 : 10000;
  return concat("NCCL ", code / major_unit, '.', code % major_unit / 100, '.', code % 100);
}

/// Returns the file that a function was loaded from.
std::string file_of(const void* function) {
  Dl_info found{};
  return dladdr(function, &found) != 0 ? found.dli_fname : "an unknown file";
}

/// Checks the version and the functions of a library that `dlopen` has opened as `file`.
NcclLibrary resolve_nccl(void* handle, const std::string& file) {
  NcclLibrary library;
  void* const get_version = dlsym(handle, "ncclGetVersion");
  int version = 0;
  if (get_version == nullptr ||
      reinterpret_cast<decltype(&ncclGetVersion)>(get_version)(&version) != ncclSuccess) {
    library.obstacle = concat(file, " does not tell its version, as NCCL does");
    return library;
  }
  library.is_stand_in = dlsym(handle, "fusedstep_nccl_stand_in") != nullptr;
  library.name = concat(library.is_stand_in ? "a stand-in for " : "", nccl_name(version));
  const std::string found = concat(file_of(get_version), " is ", nccl_name(version));
  if (version < FUSEDSTEP_OLDEST_NCCL) {
    library.obstacle =
        concat(found, ", but ", nccl_name(FUSEDSTEP_OLDEST_NCCL), " or later is needed");
    return library;
  }

  const auto find = [&]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(dlsym(handle, symbol));
    if (function == nullptr && library.obstacle.empty())
      library.obstacle = concat(found, ", but it lacks ", symbol);
  };
  find(library.get_error_string, "ncclGetErrorString");
  find(library.get_last_error, "ncclGetLastError");
  find(library.get_unique_id, "ncclGetUniqueId");
  find(library.comm_init_rank_config, "ncclCommInitRankConfig");
  find(library.comm_get_async_error, "ncclCommGetAsyncError");
  find(library.comm_finalize, "ncclCommFinalize");
  find(library.comm_destroy, "ncclCommDestroy");
  find(library.comm_abort, "ncclCommAbort");
  find(library.group_start, "ncclGroupStart");
  find(library.group_end, "ncclGroupEnd");
  find(library.send, "ncclSend");
  find(library.recv, "ncclRecv");
  find(library.all_reduce, "ncclAllReduce");
  return library;
}

}  // namespace

NcclLibrary load_nccl(const std::vector<std::string>& files) {
  std::string errors;
  for (const std::string& file : files) {
    if (file.empty()) continue;
    if (void* const handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL))
      return resolve_nccl(handle, file);
    errors.append(errors.empty() ? "" : "; ").append(dlerror());
  }
  NcclLibrary none;
  none.obstacle = concat("NCCL could not be loaded (", errors,
                         "); put the folder of libnccl.so.2 on LD_LIBRARY_PATH");
  return none;
}

const NcclLibrary& nccl() {
  // By its soname, `dlopen` first finds a copy that is already loaded, such as PyTorch's. The
  // object is never destroyed, since a transport may be static too.
  static const auto* const library =
      new NcclLibrary(load_nccl({"libnccl.so.2", FUSEDSTEP_NCCL_OF_BUILD}));
  return *library;
}

void check_nccl(ncclResult_t code, const char* call) {
  if (code == ncclSuccess || code == ncclInProgress) return;
  const std::string_view last = nccl().get_last_error(nullptr);
  throw std::runtime_error(concat(call, " failed: ", nccl().get_error_string(code),
                                  last.empty() ? "" : "; NCCL last said: ", last));
}

std::string nccl_build_version() { return nccl_name(NCCL_VERSION_CODE); }

}  // namespace detail

std::string nccl_library() { return detail::nccl().obstacle.empty() ? detail::nccl().name : ""; }

}  // namespace fusedstep
