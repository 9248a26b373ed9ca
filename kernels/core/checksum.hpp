#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace fusedstep::detail {

/// A running checksum, which saved state ends with and by which ranks compare their settings. Each
/// round maps the sum one to one, so a change within one 64-bit word always shows.
class Checksum {
 public:
  /// Adds some bytes, whose last word is filled up with zeros.
  void add(std::span<const std::byte> bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(sum_)) {
      std::uint64_t word = 0;
      std::memcpy(&word, &bytes[at], std::min(sizeof(word), bytes.size() - at));
      sum_ = std::rotl((sum_ ^ word) * 0x9e3779b97f4a7c15, 29);
    }
  }
  std::uint64_t value() const { return sum_; }

 private:
  std::uint64_t sum_ = 1;
};

}  // namespace fusedstep::detail
