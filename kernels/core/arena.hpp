#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep {

/// Zeroed tensors of one type in one `Buffer`, each starting on a cache line.
class Arena {
 public:
  Arena(const Executor& executor, const std::string& label, std::span<const std::int64_t> sizes,
        DataType type = DataType::f32);

  const std::vector<Tensor>& tensors() const { return tensors_; }
  /// All tensors of a floating-point arena as one, the padding between them included.
  Tensor flat() const { return {buffer_.as<void>(), type_, buffer_.bytes() / byte_size(type_, 1)}; }

  /// The values that a floating-point tensor of `size` takes up in an arena.
  static std::int64_t padded(std::int64_t size, DataType type = DataType::f32);

 private:
  DataType type_;
  Buffer buffer_;
  std::vector<Tensor> tensors_;
};

}  // namespace fusedstep
