#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include <fusedstep/kernels/core/executor.hpp>

namespace fusedstep {

/// Zeroed memory where an executor's kernels run. Copies share it, as Kokkos views do.
///
/// A large host buffer asks for huge pages, and each part is first touched by the thread that
/// kernels will give it to.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Executor& executor, const std::string& label, std::int64_t bytes);

  template <class Value>
  Value* as() const {
    return reinterpret_cast<Value*>(data_.get());
  }
  std::int64_t bytes() const { return bytes_; }

 private:
  std::shared_ptr<std::byte> data_;
  std::int64_t bytes_ = 0;
};

namespace detail {

/// Untouched memory from Kokkos, which its tools see under `label`.
std::shared_ptr<std::byte> allocate(const Executor& executor, const std::string& label,
                                    std::size_t bytes);

}  // namespace detail
}  // namespace fusedstep
