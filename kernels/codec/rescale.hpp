#pragma once

#include <cstdint>

namespace fusedstep::detail {

/// Multiplies a flat array of residuals by a factor. An item is a chunk.
struct RescaleResidualArgs {
  float* values;
  std::int64_t size, chunk_size;
  float factor;
};

}  // namespace fusedstep::detail
