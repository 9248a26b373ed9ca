#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <fusedstep/kernels/core/table.hpp>

// The limit loops. Like the STREAM benchmark, they move the same memory as a kernel and compute
// next to nothing, so their time is the least that the kernel could take.
namespace fusedstep::detail {

/// What a pass does to one array.
struct Stream {
  enum class Use : std::uint8_t { read, update, overwrite, overwrite_non_temporal };

  Tensor array;
  Use use;
};

/// One pass over memory: the arrays that a kernel walks together, from start to end.
using Traffic = std::vector<Stream>;

/// One `Traffic`, as the kernel sees it. The arrays are walked in turns, and one turn moves the
/// words of 128 values of each array.
struct TrafficRow {
  static constexpr int max_streams = 6;

  struct Words {
    std::uint32_t* first;
    std::int64_t count;
    int in_turn;  ///< The words that one turn moves.
    Stream::Use use;
  };

  std::int64_t first_item, turns;
  int stream_count;
  bool prefetches;
  Words streams[max_streams];
};

/// An item of work is `turns_in_item` turns of one row.
struct TrafficArgs {
  /// The word that is written. It is not 0, since some processors write zeros twice as fast.
  static constexpr std::uint32_t filler = 0x3c003c00;

  const TrafficRow* rows;
  std::int64_t row_count, turns_in_item;
  std::uint32_t mark;  ///< The compiler does not know it, and so keeps every load and store.
  std::uint32_t* seen;
};

/// Makes a list of passes over memory. Consecutive passes that use their arrays in the same way
/// run in one launch.
class TrafficLoop {
 public:
  TrafficLoop(const Executor& executor, std::span<const Traffic> passes);

  /// Runs all passes. Updated words become `word ^ mark`, and overwritten ones `filler ^ mark`.
  /// Tests set `mark`.
  void run(std::uint32_t mark = 0);
  /// Returns whether any word that was read had a bit in common with `mark`.
  bool saw_mark() const;
  /// Returns the bytes that one run reads and writes.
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
