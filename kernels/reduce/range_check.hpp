#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/chunks.hpp>

namespace fusedstep::detail {

/// Looks for a value that is not a number or is beyond a limit, in some lists of tensors.
/// Launch it with an item for each chunk of each list.
struct RangeCheckArgs {
  const Chunk* chunks;
  std::int64_t chunk_count;
  const float* const* tensors;  ///< By list, then tensor. Null ones are passed over.
  std::int64_t tensor_count;
  float limit;
  /// Set to `stamp` if there is such a value. A new stamp for each call saves clearing it.
  std::int64_t* verdict;
  std::int64_t stamp;
};

}  // namespace fusedstep::detail
