#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace fusedstep::detail {

/// Returns the checksum that checkpoints use, of bytes that lie at `offset` in their array. The
/// offset must be a multiple of 4.
///
/// The checksum is the sum of (w xor 0x9e3779b1 i) * (0x85ebca76 i + 1) over the 32-bit words w at
/// positions i = 1, 2 and so on. An array's checksum is therefore the sum of its parts' checksums,
/// so no rank needs another's values. A change within one word always shows.
std::uint64_t array_checksum(std::span<const std::byte> bytes, std::int64_t offset);

}  // namespace fusedstep::detail
