#pragma once

#include <optional>
#include <string>
#include <vector>

#include <fusedstep/suite/checkpoint/file.hpp>

namespace fusedstep::checkpoint {

/// A range of an array that a file holds.
struct StoredRange {
  std::size_t row;  ///< The array's row in the file's header.
  Extent extent;
  std::int64_t stored_offset;  ///< Where the range starts among the bytes that the row holds.
};

/// A checkpoint file that is open for reading, with its header.
class FileReader {
 public:
  explicit FileReader(const std::string& path);

  const Header& header() const { return header_; }

  /// Calls `use(StoredRange)` for each part of `wanted`, a range of the array in `row`, that this
  /// file holds, in order. The row may be `ArrayIndex::absent`.
  template <class Use>
  void for_each_range(std::size_t row, Extent wanted, const Use& use) const {
    if (row == ArrayIndex::absent) return;
    const Extent whole{.bytes = header_.arrays.values(row).bytes};
    const std::span<const Extent> runs = header_.arrays.runs(row);
    std::int64_t run_start = 0;
    for (const Extent& run : runs.empty() ? std::span(&whole, 1) : runs) {
      const std::int64_t begin = std::max(run.offset, wanted.offset);
      const std::int64_t end = std::min(run.end(), wanted.end());
      if (begin < end) {
        use(StoredRange{.row = row,
                        .extent = {.offset = begin, .bytes = end - begin},
                        .stored_offset = run_start + begin - run.offset});
      }
      run_start += run.bytes;
    }
  }

  /// Returns where a range starts in the file, or nothing if only HDF5 can read it.
  std::optional<std::int64_t> position_of(const StoredRange& range);
  /// Reads `part`, which lies within a range and has at most `block_bytes`. The result is valid
  /// until the next call.
  std::span<const std::byte> read(const StoredRange& range, Extent part);
  /// Reads all that a row holds, and returns whether it matches its checksum.
  bool checksum_holds(std::size_t row);

 private:
  File file_;
  Header header_;
  std::optional<std::int64_t> packed_position_;  ///< Where a packed file's values start.
  std::vector<std::byte> buffer_;
  Extent buffered_;  ///< The range of a packed file's values that is in the buffer.
};

}  // namespace fusedstep::checkpoint
