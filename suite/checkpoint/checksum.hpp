#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace fusedstep::checkpoint {

/// Of bytes that lie at `offset`, a multiple of 4, in their array. The array's checksum is the sum
/// of its parts', however it is cut, so that no rank needs another's values. A change within one
/// word always shows.
std::uint64_t checksum_of(std::span<const std::byte> bytes, std::int64_t offset);

}  // namespace fusedstep::checkpoint
