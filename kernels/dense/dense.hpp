#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/data_type.hpp>
#include <fusedstep/kernels/core/half.hpp>

// The arguments of the kernels of a perceptron.
namespace fusedstep::detail {

/// A matrix of floats that is laid out by its strides. Without data, there is none.
struct MatrixView {
  float* data = nullptr;
  std::int64_t row_stride = 0, column_stride = 1;

  FUSEDSTEP_INLINE float* at(std::int64_t row, std::int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }
};

/// `x` as a tensor of that type would hold it.
template <class Value>
FUSEDSTEP_INLINE Value rounded_to(DataType type, Value x) {
  if (type == DataType::bf16) return Bf16::widen(Bf16::narrow(x) & 0xffff0000U);
  if (type == DataType::f16) return F16::widen(F16::narrow(x) & 0xffff0000U);
  return x;
}

/// out = left * right. Each value is a chain of fused multiply-adds along the depth, so none
/// depends on how the work is cut. An item is `tile_rows` rows by `item_columns` columns.
struct ProductArgs {
  static constexpr int tile_rows = 6;
  /// A row of `right` or `gate` lies together, and may be read so many values past its end.
  static constexpr int overrun = 32;

  std::int64_t rows, columns, depth;
  MatrixView left, right, out;
  const float* bias = nullptr;  ///< Where each row's chains start, if not at 0.
  DataType rounding = DataType::f32;
  bool rectify = false;        ///< Whether a result below 0 becomes 0.
  MatrixView gate = {};        ///< A result is 0 wherever this is not above 0.
  MatrixView second_out = {};  ///< Gets the results too, in a layout of its own.
  std::int64_t item_columns = 0;

  FUSEDSTEP_INLINE std::int64_t row_tiles() const { return ceil_div(rows, tile_rows); }
};

/// Samples, one after another, in the executor's memory.
struct SampleSet {
  const void* values;
  bool in_bytes;  ///< Whether a value is an unsigned byte, rather than a float.
  const std::int32_t* labels;
  float shift, factor;  ///< The input is (value - shift) * factor.
};

/// Makes the inputs of some samples. An item is `item_samples` of them.
struct PickArgs {
  static constexpr int item_samples = 16;

  SampleSet set;
  const std::int32_t* picks;
  std::int64_t samples, width;
  DataType rounding;
  MatrixView by_feature, by_sample;  ///< Each has a row for each feature.
};

struct SampleScore {
  float loss;
  std::int32_t right;  ///< 1 if the first of the largest outputs is the label's.
};

/// Softmax and cross-entropy. An item is a sample for each lane.
struct LossArgs {
  const std::int32_t *labels, *picks;
  std::int64_t samples, classes;
  MatrixView outputs;  ///< A row for each class.
  MatrixView slopes;   ///< Gets the loss's gradient, times `scale`.
  float scale;
  DataType rounding;
  SampleScore* scores;
};

}  // namespace fusedstep::detail
