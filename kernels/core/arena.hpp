#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep {

/// Zeroed fp32 tensors in one `Buffer`, each starting on a cache line.
class Arena {
 public:
  Arena(const Executor& executor, const std::string& label, std::span<const std::int64_t> sizes);

  const std::vector<Tensor>& tensors() const { return tensors_; }
  /// All tensors as one, the padding between them included.
  Tensor flat() const { return {buffer_.as<float>(), buffer_.bytes() / sizeof(float)}; }

  /// The values that a tensor of `size` takes up in an arena.
  static std::int64_t padded(std::int64_t size) { return (size + 15) / 16 * 16; }

 private:
  Buffer buffer_;
  std::vector<Tensor> tensors_;
};

}  // namespace fusedstep
