#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep {

/// Owns a list of zeroed tensors of one type. They lie in one `Buffer`, and each starts on a cache
/// line. Copies of an arena refer to the same memory.
class Arena {
 public:
  /// Allocates the tensors.
  /// @param executor The executor whose kernels will use them.
  /// @param label The name under which Kokkos's tools show the allocation.
  /// @param sizes The number of values in each tensor.
  /// @param type The type of all values. The default is `f32`.
  /// @throws std::invalid_argument if a size is negative, or the total exceeds 2^44 values.
  Arena(const Executor& executor, const std::string& label, std::span<const std::int64_t> sizes,
        DataType type = DataType::f32);

  /// Returns the tensors, in the order of `sizes`.
  const std::vector<Tensor>& tensors() const { return tensors_; }
  /// Returns the whole arena as one tensor, which includes the padding between the tensors. The
  /// type must be a floating-point one.
  Tensor flat() const { return {buffer_.as<void>(), type_, buffer_.bytes() / byte_size(type_, 1)}; }

  /// Returns the number of values that a tensor occupies in an arena, including its padding.
  /// @param size The number of values in the tensor.
  /// @param type A floating-point type. The default is `f32`.
  static std::int64_t padded(std::int64_t size, DataType type = DataType::f32);

 private:
  DataType type_;
  Buffer buffer_;
  std::vector<Tensor> tensors_;
};

}  // namespace fusedstep
