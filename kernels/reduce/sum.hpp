#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/data_type.hpp>
#include <fusedstep/kernels/core/tuned_kernel.hpp>

namespace fusedstep::detail {

/// This kernel adds arrays in the order of `tree_sum`, divides, and rounds once. With one term it
/// is a copy. An item is a range of values.
struct SumArgs {
  /// The type of all arrays. 16-bit values are added as f32.
  DataType type;
  /// The address of each array. This table is in the executor's memory too.
  const void* const* terms;
  int term_count;
  /// The number of values in each array.
  std::int64_t size;
  /// This may be one of the terms.
  void* result;
  double divisor = 1;
  /// Whether to write the result with non-temporal stores, which bypass the caches.
  bool non_temporal = false;

  static constexpr int values_per_item = 4096;
};

/// Launches that kernel under `label`, on the path of the uncompressed `decoder`, which does the
/// same work.
void sum_arrays(const TunedKernel& decoder, const char* label, const SumArgs& args);

}  // namespace fusedstep::detail
