#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/read_overflow_flag.hpp>
#include <fusedstep/kernels/core/tensor.hpp>
#include <fusedstep/kernels/launch/launch.hpp>

// The kernels here rescale or copy a flat array of f32 or f64 values. An item is a chunk.
namespace fusedstep::detail {

/// Says how a flat array is cut into chunks.
struct FlatChunks {
  DataType type;
  std::int64_t size, chunk_size;

  std::int64_t count() const { return ceil_div(size, chunk_size); }
};

/// Cuts `flat` into chunks. `usually_idle` says that the kernel does nothing in most launches. It
/// then gets a few long chunks, so that it ends sooner.
inline FlatChunks flat_chunks(const Executor& executor, const Tensor& flat, bool usually_idle) {
  constexpr std::int64_t long_chunk = 16384;
  return {.type = flat.type(),
          .size = flat.size(),
          .chunk_size = usually_idle ? long_chunk : executor.chunk_size()};
}

/// Says what a flat array holds. A residual that is not finite becomes zero, but a result stays
/// infinite or NaN, so that the overflow is noticed.
enum class ArrayKind : std::uint8_t { residuals, results };

/// This kernel multiplies an array by a factor, unless that is 1.
struct RescaleResidualArgs {
  void* values;
  FlatChunks chunks;
  ScaleFactor factor;
  ArrayKind kind;
};

/// Multiplies `flat` by `factor`. It launches nothing if the host can tell that the factor is 1.
inline void rescale(const Executor& executor, const Tensor& flat, const ScaleFactor& factor,
                    ArrayKind kind) {
  const bool has_scale_ratio = factor.new_scale != nullptr;
  if (executor.on_host() ? value_of(factor) == 1 : !has_scale_ratio && factor.constant == 1) return;
  const FlatChunks chunks = flat_chunks(executor, flat, has_scale_ratio);
  launch(
      {executor, "fusedstep::rescale", chunks.count()},
      RescaleResidualArgs{.values = flat.data(), .chunks = chunks, .factor = factor, .kind = kind});
}

/// This kernel copies residuals, and makes those that are not finite zero. `to` may be `from`.
struct CopyResidualArgs {
  const void* from;
  void* to;
  FlatChunks chunks;
  /// If this flag has a word, nothing is copied unless the flag is set.
  OverflowFlag only_if;
};

inline void copy_residuals(const Executor& executor, const Tensor& from, void* to,
                           const OverflowFlag& only_if = {}) {
  const bool is_conditional = only_if.word != nullptr;
  if (is_conditional && executor.on_host() && !is_set(only_if)) return;
  const FlatChunks chunks = flat_chunks(executor, from, is_conditional);
  launch({executor, "fusedstep::copy_residuals", chunks.count()},
         CopyResidualArgs{.from = from.data(), .to = to, .chunks = chunks, .only_if = only_if});
}

}  // namespace fusedstep::detail
