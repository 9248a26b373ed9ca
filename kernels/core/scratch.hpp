#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep::detail {

/// The host memory on which a kernel is timed. After `rewind`, the same requests get the same
/// memory again, so that no candidate gains from where its arrays lie.
class Scratch {
 public:
  /// @param executor An executor for trials.
  /// @param sizes The number of values in each tensor of a list.
  /// @param is_cold Whether the trials stand for work that is too large for the caches. The memory
  ///   then has huge pages, as a large `Buffer` does.
  Scratch(Executor executor, std::vector<std::int64_t> sizes, bool is_cold);

  const std::vector<std::int64_t>& sizes() const { return sizes_; }

  /// Returns zeroed memory that starts on a cache line.
  std::span<std::byte> bytes(std::int64_t count);
  /// Returns a list of zeroed tensors, laid out as in an `Arena`.
  std::vector<Tensor> zeros(DataType type);
  /// Returns such a list with pseudo-random values of both signs, none of them tiny or huge.
  std::vector<Tensor> noise(DataType type);

  void rewind() { next_ = 0; }
  /// Takes all of the memory out of the caches, if the trials are cold.
  void evict_if_cold() const;

 private:
  Executor executor_;
  std::vector<std::int64_t> sizes_;
  bool is_cold_;
  std::vector<Buffer> buffers_;
  /// The end of the last buffer, which no request has taken yet.
  std::span<std::byte> free_;
  /// The memory of each request so far, and the position of the next request among them.
  std::vector<std::span<std::byte>> arrays_;
  std::size_t next_ = 0;
};

}  // namespace fusedstep::detail
