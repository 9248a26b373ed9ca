#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <fusedstep/kernels/core/table.hpp>

// Loops that move memory and compute next to nothing.
namespace fusedstep::detail {

/// What a pass does to one array.
struct Stream {
  enum class Use : std::uint8_t { read, update, overwrite, overwrite_far };

  Tensor array;
  Use use;
};

/// Arrays that a kernel walks together, from start to end.
using Traffic = std::vector<Stream>;

/// One `Traffic`, as a kernel sees it.
struct TrafficRow {
  static constexpr int max_streams = 6;

  struct Words {
    std::uint32_t* first;
    std::int64_t count;
    int in_turn;  ///< How many are moved before the next array has its turn.
    Stream::Use use;
  };

  std::int64_t first_item, turns;
  int stream_count;
  bool prefetches;
  Words streams[max_streams];
};

/// An item is some turns of one row.
struct TrafficArgs {
  /// Some processors write lines of zeros at twice the speed of any others.
  static constexpr std::uint32_t filler = 0x3c003c00;

  const TrafficRow* rows;
  std::int64_t row_count, turns_in_item;
  std::uint32_t mark;  ///< Unknown to the compiler, so that no load or store can be dropped.
  std::uint32_t* seen;
};

/// Causes a kernel's traffic, which gives that kernel's limit. Consecutive passes that use their
/// arrays alike share a launch.
class TrafficLoop {
 public:
  TrafficLoop(const Executor& executor, std::span<const Traffic> passes);

  /// Updated words have the bits of `mark` flipped, and overwritten ones are `filler` so flipped.
  void run(std::uint32_t mark = 0);
  /// Whether a word that was read has had a bit of the mark.
  bool saw_mark() const;
  std::int64_t bytes() const { return bytes_; }

 private:
  struct Launch {
    std::int64_t first_row, rows, items;
  };

  std::vector<TrafficRow> plan(std::span<const Traffic> passes);

  Executor executor_;
  std::vector<Launch> launches_;
  std::int64_t bytes_ = 0;
  Table<TrafficRow> rows_;
  Buffer seen_;
};

}  // namespace fusedstep::detail
