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
  /// All tensors of an fp32 arena as one, the padding between them included.
  Tensor flat() const { return {buffer_.as<float>(), buffer_.bytes() / sizeof(float)}; }

  /// The values that an fp32 tensor of `size` takes up in an arena.
  static std::int64_t padded(std::int64_t size) { return (size + 15) / 16 * 16; }

 private:
  Buffer buffer_;
  std::vector<Tensor> tensors_;
};

}  // namespace fusedstep
