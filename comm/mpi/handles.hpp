#pragma once

#include <array>
#include <stdexcept>

#include <mpi.h>

#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep::detail {

inline void check(int code, const char* call) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw std::runtime_error(concat(call, " failed: ", text.data()));
}

/// Frees an MPI object, unless MPI has ended or it has been let go.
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

  /// `make` is an MPI call that sets the handle.
  template <class Make>
  void create(const char* call, const Make& make) {
    check(make(&handle_), call);
    owned_ = true;
  }
  const Handle& get() const { return handle_; }
  /// Freeing is collective, so it could wait for ever for a rank that has failed.
  void let_go() { owned_ = false; }

 private:
  Handle handle_{};
  bool owned_ = false;
};

using Communicator = Owned<MPI_Comm, MPI_Comm_free>;
using Window = Owned<MPI_Win, MPI_Win_free>;

}  // namespace fusedstep::detail
