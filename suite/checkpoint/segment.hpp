#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <fusedstep/suite/checkpoint/header.hpp>

namespace fusedstep::checkpoint {

/// Values are read in blocks of this size, which stay in a cache while their checksum is taken.
inline constexpr std::int64_t block_bytes = 1 << 20;

/// A range of one array of the state, and the memory in which it lives on this rank.
struct Segment {
  std::string path;  ///< The array's path in the file.
  Extent extent;
  std::byte* data;
  bool on_host;

  /// Returns the part of this segment that `range`, a range of the same array, covers.
  Segment subrange(Extent range) const {
    return {.path = path,
            .extent = range,
            .data = data + (range.offset - extent.offset),
            .on_host = on_host};
  }
};

/// Presents segments as blocks of host memory. A GPU's values pass through one buffer, and the
/// host's are used where they lie.
class HostStaging {
 public:
  explicit HostStaging(Executor executor) : executor_(std::move(executor)) {}

  /// Calls `use(bytes, offset)` for each block of a segment. `offset` is within the array.
  template <class Use>
  void copy_out(const Segment& segment, std::int64_t block, const Use& use) {
    for_each_block(segment, block, [&](std::byte* live, Bytes bytes, std::int64_t offset) {
      if (!segment.on_host) executor_.download(bytes.data(), live, bytes.size());
      use(bytes, offset);
    });
  }

  /// Calls `fill(bytes, offset)` for each block of a segment, and stores what it wrote.
  template <class Fill>
  void copy_in(const Segment& segment, const Fill& fill) {
    for_each_block(segment, block_bytes, [&](std::byte* live, Bytes bytes, std::int64_t offset) {
      fill(bytes, offset);
      if (!segment.on_host) executor_.upload(live, bytes.data(), bytes.size());
    });
  }

 private:
  using Bytes = std::span<std::byte>;

  template <class Action>
  void for_each_block(const Segment& segment, std::int64_t block, const Action& action) {
    const auto [offset, bytes] = segment.extent;
    if (!segment.on_host) buffer_.resize(std::max(std::ssize(buffer_), std::min(block, bytes)));
    for (std::int64_t done = 0; done < bytes; done += block) {
      std::byte* const live = segment.data + done;
      action(live, Bytes(segment.on_host ? live : buffer_.data(), std::min(block, bytes - done)),
             offset + done);
    }
  }

  Executor executor_;
  std::vector<std::byte> buffer_;
};

}  // namespace fusedstep::checkpoint
