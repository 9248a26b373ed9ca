#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/read_overflow_flag.hpp>
#include <fusedstep/kernels/core/tensor.hpp>
#include <fusedstep/kernels/launch/launch.hpp>

// Kernels over flat arrays of f32 or f64. An item is a chunk.
namespace fusedstep::detail {

/// A kernel that seldom has anything to do finds that out sooner with a few long chunks.
inline constexpr std::int64_t long_chunk = 16384;

/// What a flat array holds. Residuals drop a value that is not finite; results must show it.
enum class Holds : std::uint8_t { residuals, results };

/// Multiplies an array by a factor, unless that is 1.
struct RescaleResidualArgs {
  void* values;
  DataType type;
  std::int64_t size, chunk_size;
  Factor factor;
  Holds kind;
};

inline void rescale(const Executor& executor, const Tensor& flat, const Factor& factor,
                    Holds kind) {
  const bool of_scales = factor.new_scale != nullptr;
  if (executor.on_host() ? value_of(factor) == 1 : !of_scales && factor.constant == 1) return;
  const RescaleResidualArgs args{flat.data(), flat.type(),
                                 flat.size(), of_scales ? long_chunk : executor.chunk_size(),
                                 factor,      kind};
  launch({executor, "fusedstep::rescale", ceil_div(args.size, args.chunk_size)}, args);
}

/// Copies residuals, and drops those that are not finite. `to` may be `from`.
struct CopyResidualArgs {
  const void* from;
  void* to;
  DataType type;
  std::int64_t size, chunk_size;
  OverflowFlag only_if;  ///< If it has a word, nothing is copied unless it holds.
};

inline void copy_residuals(const Executor& executor, const Tensor& from, void* to,
                           const OverflowFlag& only_if = {}) {
  const bool is_conditional = only_if.word != nullptr;
  if (is_conditional && executor.on_host() && !holds(only_if)) return;
  const CopyResidualArgs args{from.data(),
                              to,
                              from.type(),
                              from.size(),
                              is_conditional ? long_chunk : executor.chunk_size(),
                              only_if};
  launch({executor, "fusedstep::copy_residuals", ceil_div(args.size, args.chunk_size)}, args);
}

}  // namespace fusedstep::detail
