#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/data_type.hpp>

namespace fusedstep::detail {

/// Multiplies a flat array of residuals, f32 or f64, by a factor. An item is a chunk.
struct RescaleResidualArgs {
  void* values;
  DataType type;
  std::int64_t size, chunk_size;
  double factor;
};

}  // namespace fusedstep::detail
