#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/core/parameter_info.hpp>
#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep {

/// A codec by itself: turns a fixed list of f32 or f64 tensors into bytes, and back.
/// The bytes live where the executor runs, and start at a multiple of a value's size.
class Codec {
 public:
  Codec(const Executor& executor, std::string_view name, const ParameterList& parameters,
        const Encoding& encoding = {}, DataType type = DataType::f32, const Columns& columns = {});
  Codec(Codec&& other) noexcept;
  Codec& operator=(Codec&& other) noexcept;
  ~Codec();

  std::int64_t wire_bytes() const;

  /// Encodes the tensors plus `residual`, which then takes the error. It is the `flat()` of an
  /// `Arena` of the tensors, or `Tensor()` for none. `step` varies stochastic rounding.
  void encode(std::span<const Tensor> tensors, std::span<std::byte> wire,
              const Tensor& residual = {}, std::uint64_t step = 0);
  /// A result that is `Tensor()` is left out.
  void decode(std::span<const std::byte> wire, std::span<const Tensor> results);

 private:
  struct Plan;
  std::unique_ptr<Plan> plan_;
};

}  // namespace fusedstep
