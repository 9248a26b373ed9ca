#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/kernels/codec/encoding.hpp>
#include <fusedstep/kernels/core/data_type.hpp>

namespace fusedstep {

/// Selects what a collective makes of the workers' gradients.
enum class Reduction : std::uint8_t {
  sum,
  mean  ///< The sum, divided by the samples of all workers.
};

/// The options of `AllReduce` and `ReduceScatter`. They must be the same on all ranks.
struct AllReduceOptions {
  /// The compression, as a name from `codec_table()`. The default is none.
  std::string codec = "exact";
  /// Whether the result is the sum, which is the default, or the mean over all samples.
  Reduction reduction = Reduction::sum;
  /// The number of logical workers. The result depends on this, and not on the number of ranks. The
  /// default of 0 stands for the total of `groups` or `deal`, or else for one worker on each rank.
  int workers = 0;
  /// Whether to read the gradients first, and skip the call on all ranks if a value is NaN, is
  /// beyond 2^100, or overflows the codec or its result's type. Without the guard, such a value
  /// shows in the result.
  bool guard = false;
  /// The most bytes of unencoded values that travel together in one bucket. The default of 0
  /// chooses a size for the device. It changes no result.
  std::int64_t bucket_bytes = 0;
  /// The positions, in rising order, of tensors that each end a bucket. Only `AllReduce` takes
  /// them. They change no result.
  std::vector<std::int64_t> bucket_splits = {};
  /// The type of all tensors: `f32`, `f64`, `bf16` or `f16`. With `f32`, each source and result may
  /// also be `bf16` or `f16`. Such values are added in f32, and a result is rounded once, to
  /// nearest even. Naming a 16-bit type here halves the bytes of whatever travels uncompressed.
  DataType type = DataType::f32;
  /// The codec's settings.
  Encoding encoding = {};
  /// Whether to use error feedback, which adds what the codec has lost to the next call's values.
  bool residuals = true;
  /// For a hierarchical sum, the sizes of groups of consecutive workers, such as those of each
  /// node. Each group is summed exactly, and only its sum is encoded. By default there are no
  /// groups.
  std::vector<int> groups = {};
  /// A block length for each tensor. By default all have the encoding's.
  Columns columns = {};
  /// The number of workers that each rank hosts. By default they are spread evenly. It changes no
  /// result.
  std::vector<int> deal = {};
};

/// The options of `AllGather` and `Broadcast`, which have the meanings of `AllReduceOptions`.
struct CopyOptions {
  std::string codec = "exact";
  std::int64_t bucket_bytes = 0;
  DataType type = DataType::f32;
  Encoding encoding = {};
  /// Error feedback is off by default. It suits increments, such as updates, but not values that
  /// replace the last ones.
  bool residuals = false;
  Columns columns = {};
};

}  // namespace fusedstep
