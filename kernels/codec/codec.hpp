#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/core/choices.hpp>
#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/core/parameter_info.hpp>
#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep {

/// Compresses a fixed list of tensors into bytes, and decompresses them, without a
/// collective. The tensors and the bytes lie in the executor's memory. Every function throws
/// `std::invalid_argument` for a bad argument.
class Codec {
 public:
  /// @param executor Where the kernels run.
  /// @param name A name from `codec_table()`, such as "int4".
  /// @param parameters The size of each tensor, or its `ParameterInfo`. A slice must hold whole
  ///   blocks.
  /// @param encoding The codec's settings, by default its own.
  /// @param type The type of the tensors: `f32`, `f64`, `bf16` or `f16`. With the default, `f32`,
  ///   each tensor may also be `bf16` or `f16`. Those are encoded as f32, and rounded to nearest
  ///   even when they are decoded.
  /// @param columns A block length for each tensor. By default all have the encoding's.
  Codec(const Executor& executor, std::string_view name, const ParameterList& parameters,
        const Encoding& encoding = {}, DataType type = DataType::f32, const Columns& columns = {});
  /// A codec can be moved, but not copied.
  Codec(Codec&& other) noexcept;
  Codec& operator=(Codec&& other) noexcept;
  ~Codec();

  /// @return The length of the encoded message in bytes.
  std::int64_t wire_bytes() const;
  /// @return The paths that its kernels take on a CPU, such as "encode.simd".
  Choices choices() const;

  /// Encodes the tensors.
  /// @param tensors One for each entry of the codec's list. `Tensor()` stands for zeros.
  /// @param wire Receives `wire_bytes()` bytes. It must start at a multiple of 4 bytes, or of 8
  ///   for `f64`.
  /// @param residual For error feedback, the `flat()` of an `Arena` of the tensors' sizes, in `f32`
  ///   unless they are `f64`. It is added to the values, and then receives what the encoding has
  ///   lost. By default there is none.
  /// @param step Selects the random numbers of stochastic rounding. The default is 0.
  void encode(std::span<const Tensor> tensors, std::span<std::byte> wire,
              const Tensor& residual = {}, std::uint64_t step = 0);
  /// Decodes a message.
  /// @param wire What `encode` wrote.
  /// @param results Receive the values. A result that is `Tensor()` is left out.
  void decode(std::span<const std::byte> wire, std::span<const Tensor> results);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fusedstep
