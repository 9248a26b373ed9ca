#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/data_type.hpp>
#include <fusedstep/kernels/core/half.hpp>

// Where a back end is compiled for processors without FMA, each multiply-add is a call to the C
// library. A GEMM then has a second copy, which uses the instruction if the processor has it.
#if defined(__x86_64__) && !defined(__FMA__) && !defined(__AVX512F__) && !defined(__CUDACC__) && \
    !defined(__HIPCC__) && !defined(SYCL_LANGUAGE_VERSION)
#define FUSEDSTEP_MAY_LACK_FMA
#endif

// The arguments of the kernels of a perceptron.
namespace fusedstep::detail {

/// A strided matrix of floats. A view whose `data` is null stands for an operand that is not given.
struct MatrixView {
  float* data = nullptr;
  std::int64_t row_stride = 0, column_stride = 1;

  FUSEDSTEP_INLINE float* at(std::int64_t row, std::int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }
  /// Returns the part of the matrix that starts at that row and column.
  FUSEDSTEP_INLINE MatrixView from(std::int64_t row, std::int64_t column) const {
    return {at(row, column), row_stride, column_stride};
  }
  FUSEDSTEP_INLINE MatrixView transposed() const { return {data, column_stride, row_stride}; }
};

/// Rounds `x` to the nearest value of `type`, and returns that in fp32.
template <class Value>
FUSEDSTEP_INLINE Value rounded_to(DataType type, Value x) {
  if (type == DataType::bf16) return Bf16::widen(Bf16::narrow(x) & 0xffff0000U);
  if (type == DataType::f16) return F16::widen(F16::narrow(x) & 0xffff0000U);
  return x;
}

/// The square of a GEMM's results that one thread block of a GPU computes.
enum class BlockTile : std::uint8_t { automatic, small, large };

FUSEDSTEP_INLINE constexpr int side_of(BlockTile tile) {
  return tile == BlockTile::large ? 128 : 32;
}

/// A general matrix multiplication (GEMM) with a fused epilogue: out = epilogue(left * right +
/// bias), where `left` is rows x depth and `right` is depth x columns. Each result is one chain of
/// fused multiply-adds along the depth, so its bits do not depend on how the work is cut.
///
/// An item is a `block_tile` in the tiled kernel of a GPU, and otherwise `tile_rows` rows by
/// `item_columns` columns. Items count down the rows first. `launch_gemm` in gemm.hpp launches
/// them.
struct GemmArgs {
  static constexpr int tile_rows = 6;
  /// Except in the tiled kernel, the rows of `right` and `relu_mask` must be contiguous, and the
  /// kernel may read this many values past the end of one.
  static constexpr int padding = 32;

  std::int64_t rows, columns, depth;
  MatrixView left, right, out;
  const float* bias = nullptr;  ///< One value for each row, or null for zeros.

  // The epilogue applies these in order.
  DataType rounding = DataType::f32;  ///< The type to which results are rounded.
  bool relu = false;                  ///< Whether a result below 0 becomes 0.
  MatrixView relu_mask = {};          ///< ReLU's derivative: a result is 0 unless this is above 0.
  MatrixView out_copy = {};           ///< Receives the results too, in a layout of its own.

  std::int64_t item_columns = 0;
  std::int64_t first_item = 0;  ///< The item at which this launch starts.
  BlockTile block_tile = BlockTile::automatic;

  FUSEDSTEP_INLINE std::int64_t row_tiles() const { return ceil_div(rows, tile_rows); }

  /// Returns the result for the sum `x`. If there is a `relu_mask`, `mask()` returns its value.
  template <class Value, class Mask>
  FUSEDSTEP_INLINE Value epilogue(Value x, const Mask& mask) const {
    x = rounded_to(rounding, x);
    if (relu) x = x < 0 ? Value{} : x;
    if (relu_mask.data != nullptr) x = mask() > 0 ? x : Value{};
    return x;
  }
};

/// A data set in the executor's memory, stored one sample after another.
struct SampleSet {
  const void* values;
  bool is_uint8;  ///< Whether a value is an unsigned byte, rather than a float.
  const std::int32_t* labels;
  float shift, factor;  ///< The network's input is (value - shift) * factor.
};

/// Gathers a batch from a data set, and standardises it. An item is `item_samples` samples.
struct GatherArgs {
  static constexpr int item_samples = 16;

  SampleSet set;
  const std::int32_t* indices;  ///< The position in `set` of each sample of the batch.
  std::int64_t samples, width;
  DataType rounding;
  /// Both receive the batch, with a row for each feature and a column for each sample. The rows of
  /// the first are contiguous, and the columns of the second.
  MatrixView by_feature, by_sample;
};

/// How a network did on one sample.
struct SampleScore {
  float loss;
  std::int32_t correct;  ///< 1 if the first of the largest logits is the label's, and otherwise 0.
};

/// Computes the softmax cross-entropy loss and its gradient. An item is one sample for each lane.
struct LossArgs {
  const std::int32_t *labels, *indices;
  std::int64_t samples, classes;
  MatrixView logits;       ///< It has a row for each class, and a column for each sample.
  MatrixView grad_logits;  ///< Receives the loss's gradient, times `loss_scale`.
  float loss_scale;
  DataType rounding;
  SampleScore* scores;
};

}  // namespace fusedstep::detail
