#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <fusedstep/kernels/core/table.hpp>

// Loops that move memory and compute next to nothing.
namespace fusedstep::detail {

/// Memory traffic over flat arrays of `size` finite values each.
struct Traffic {
  static constexpr int max_updated = 3;

  std::int64_t size = 0;
  const float* read = nullptr;       ///< Only read. May be null.
  float* updated[max_updated] = {};  ///< Read and written back. Unused ones are null, and last.
  float* written = nullptr;          ///< Only written, with zeros. May be null.
};

/// One `Traffic`, as a kernel sees it.
struct TrafficRow {
  std::int64_t first_item, size;
  const float* read;
  float* arrays[Traffic::max_updated + 1];
};

/// An item is a chunk of one row.
struct TrafficArgs {
  const TrafficRow* rows;
  std::int64_t row_count, chunk_size;
  int updated;  ///< How many of a row's arrays keep their values.
  bool writes;  ///< Whether one more is overwritten.
  float zero;   ///< Unknown to the compiler, so that no load or store can be dropped.
};

/// Causes a kernel's traffic, which gives that kernel's limit. Consecutive passes that use their
/// arrays alike share a launch.
class TrafficLoop {
 public:
  TrafficLoop(const Executor& executor, std::span<const Traffic> passes);

  void run();
  std::int64_t bytes() const { return bytes_; }

 private:
  struct Launch {
    TrafficArgs args;
    std::int64_t first_row, items;
  };

  std::vector<TrafficRow> plan(std::span<const Traffic> passes);

  Executor executor_;
  std::vector<Launch> launches_;
  std::int64_t bytes_ = 0;
  Table<TrafficRow> rows_;
};

struct FillZeroArgs {
  float* values;
  std::int64_t size, chunk_size;
};

void fill_zero(const Executor& executor, float* values, std::int64_t size);

}  // namespace fusedstep::detail
