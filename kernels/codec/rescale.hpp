#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/read_verdict.hpp>
#include <fusedstep/kernels/core/tensor.hpp>
#include <fusedstep/kernels/launch/launch.hpp>

namespace fusedstep::detail {

/// Multiplies a flat array of residuals, f32 or f64, by a factor, unless that is 1. An item is a
/// chunk.
struct RescaleResidualArgs {
  void* values;
  DataType type;
  std::int64_t size, chunk_size;
  Factor factor;
};

inline void rescale(const Executor& executor, const Tensor& flat, const Factor& factor) {
  // Loss scales seldom differ, and a few long chunks find that out sooner than many short ones.
  constexpr std::int64_t long_chunk = 16384;
  const bool of_scales = factor.new_scale != nullptr;
  if (executor.on_host() ? value_of(factor) == 1 : !of_scales && factor.constant == 1) return;
  const RescaleResidualArgs args{flat.data(), flat.type(), flat.size(),
                                 of_scales ? long_chunk : executor.chunk_size(), factor};
  launch({executor, "fusedstep::rescale", ceil_div(args.size, args.chunk_size)}, args);
}

}  // namespace fusedstep::detail
