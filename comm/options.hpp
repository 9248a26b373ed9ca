#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/kernels/codec/encoding.hpp>
#include <fusedstep/kernels/core/data_type.hpp>

namespace fusedstep {

enum class Reduction : std::uint8_t {
  sum,
  mean  ///< The sum, divided by the samples of all workers.
};

/// For `AllReduce` and `ReduceScatter`. They must be the same on all ranks.
struct AllReduceOptions {
  /// A name from `codec_table()`.
  std::string codec = "exact";
  Reduction reduction = Reduction::sum;
  /// Logical workers, or 0 for those of `groups` or `deal`, or else one per rank. They define the
  /// result; ranks do not.
  int workers = 0;
  /// Whether to read the gradients first, and skip the exchange on all ranks if any value is not a
  /// number, is beyond 2^100 or overflows the codec. Without it, such a value shows in the result.
  bool guard = false;
  /// The most bytes of values that travel together, or 0 to suit the device. It changes no result.
  std::int64_t bucket_bytes = 0;
  /// Tensors, counted from 0, that are each the last of a bucket. It changes no result.
  std::vector<std::int64_t> bucket_splits = {};
  /// f32 or f64.
  DataType type = DataType::f32;
  Encoding encoding = {};
  /// Whether what the codec loses is kept, and added to the next call's values.
  bool residuals = true;
  /// The sizes of groups of consecutive workers. Each is summed exactly, and only then encoded.
  std::vector<int> groups = {};
  Columns columns = {};
  /// How many workers each rank hosts, if not an even share. It changes no result.
  std::vector<int> deal = {};
};

/// For `AllGather` and `Broadcast`, with the meanings above.
struct CopyOptions {
  std::string codec = "exact";
  std::int64_t bucket_bytes = 0;
  DataType type = DataType::f32;
  Encoding encoding = {};
  /// Off by default: it suits increments, such as updates, but not values that replace the last.
  bool residuals = false;
  Columns columns = {};
};

}  // namespace fusedstep
