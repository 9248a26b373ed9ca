#pragma once

#include <array>
#include <stdexcept>

#include <mpi.h>

#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep::detail {

/// Throws `std::runtime_error` with MPI's message, unless `code` is `MPI_SUCCESS`.
inline void check(int code, const char* call) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw std::runtime_error(concat(call, " failed: ", text.data()));
}

/// Owns an MPI handle. The destructor frees it, unless MPI has been finalised.
template <class Handle, int (*Free)(Handle*)>
class Owned {
 public:
  Owned() = default;
  ~Owned() {
    int finalized = 0;
    if (owned_ && MPI_Finalized(&finalized) == MPI_SUCCESS && finalized == 0) Free(&handle_);
  }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;

  /// Sets the handle by `make(&handle)`, an MPI call whose name is `call`.
  template <class Make>
  void create(const char* call, const Make& make) {
    check(make(&handle_), call);
    owned_ = true;
  }
  const Handle& get() const { return handle_; }
  /// Leaks the handle. Freeing is collective, so after a failure it could wait for ever.
  void abandon() { owned_ = false; }

 private:
  Handle handle_{};
  bool owned_ = false;
};

using Communicator = Owned<MPI_Comm, MPI_Comm_free>;
using Window = Owned<MPI_Win, MPI_Win_free>;

}  // namespace fusedstep::detail
