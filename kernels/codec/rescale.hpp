#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/scalar.hpp>
#include <fusedstep/kernels/core/tensor.hpp>
#include <fusedstep/kernels/launch/launch.hpp>

namespace fusedstep::detail {

/// Multiplies a flat array of residuals, f32 or f64, by a factor. An item is a chunk.
struct RescaleResidualArgs {
  void* values;
  DataType type;
  std::int64_t size, chunk_size;
  double factor;
};

inline void rescale(const Executor& executor, const Tensor& flat, double factor) {
  const RescaleResidualArgs args{flat.data(), flat.type(), flat.size(), executor.chunk_size(),
                                 factor};
  launch({executor, "fusedstep::rescale", ceil_div(args.size, args.chunk_size)}, args);
}

}  // namespace fusedstep::detail
