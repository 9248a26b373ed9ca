#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include <fusedstep/kernels/core/executor.hpp>

namespace fusedstep {

/// Owns zeroed memory that an executor's kernels can use. Copies refer to the same memory, as
/// Kokkos views do, and the last one frees it.
///
/// A host buffer of 4 MiB or more asks for huge pages. Each part of a host buffer is first touched
/// by the thread that will work on it in a kernel, which places it on that thread's NUMA node.
class Buffer {
 public:
  /// Makes an empty buffer.
  Buffer() = default;

  /// Allocates and zeroes the memory.
  /// @param executor The executor whose kernels will use it.
  /// @param label The name under which Kokkos's tools show the allocation.
  /// @param bytes The size, which may be 0.
  /// @throws std::invalid_argument if `bytes` is negative.
  Buffer(const Executor& executor, const std::string& label, std::int64_t bytes);

  /// Returns the start of the memory, or null if the buffer is empty. On a GPU, the host must not
  /// dereference it.
  /// @tparam Value The type that the pointer is to have.
  template <class Value>
  Value* as() const {
    return reinterpret_cast<Value*>(data_.get());
  }

  /// Returns the size that was asked for.
  std::int64_t bytes() const { return bytes_; }

 private:
  std::shared_ptr<std::byte> data_;
  std::int64_t bytes_ = 0;
};

namespace detail {

/// Returns uninitialised memory for an executor's kernels. Kokkos's tools show it under `label`.
std::shared_ptr<std::byte> allocate(const Executor& executor, const std::string& label,
                                    std::size_t bytes);

}  // namespace detail
}  // namespace fusedstep
