#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include <fusedstep/suite/checkpoint/header.hpp>

namespace fusedstep::checkpoint {

/// Values pass through buffers of this size, which stay in a cache while their checksum is taken.
inline constexpr std::int64_t block_bytes = 1 << 20;

/// Calls `use(part)` for the consecutive parts of a range, each of at most `most` bytes.
template <class Use>
void for_each_block(Extent range, std::int64_t most, const Use& use) {
  for (std::int64_t offset = range.offset; offset < range.end(); offset += most)
    use(Extent{.offset = offset, .bytes = std::min(most, range.end() - offset)});
}

/// A range of one array of the state, and the memory in which it lives on this rank.
struct Segment {
  std::size_t array;  ///< The array's row in `StateLayout::arrays`.
  Extent extent;
  std::byte* data;
  bool on_host;
  bool is_replicated;

  /// Returns the part of this segment that `range`, a range of the same array, covers.
  Segment subrange(Extent range) const {
    Segment part = *this;
    part.extent = range;
    part.data += range.offset - extent.offset;
    return part;
  }

  /// Overwrites the segment with bytes from host memory.
  void store(const Executor& executor, std::span<const std::byte> bytes) const {
    if (on_host) {
      std::ranges::copy(bytes, data);
    } else {
      executor.upload(data, bytes.data(), bytes.size());
    }
  }
};

}  // namespace fusedstep::checkpoint
