#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>

#include <Random123/philox.h>

#include <fusedstep/suite/models/synthetic.hpp>

namespace fusedstep::suite {
namespace {

constexpr std::int64_t values_per_counter = 8;

/// Turns random bits into a value, without any rounding. The magnitudes of weights and gradients
/// vary, so that the order of a sum shows in its bits.
float to_value(std::uint32_t bits, Purpose purpose) {
  const auto whole = static_cast<std::int32_t>(bits);
  if (purpose == Purpose::coarse_gradients) return static_cast<float>(whole >> 24) * 0x1p-12F;
  if (purpose >= Purpose::layers) return static_cast<float>(whole >> 8) * 0x1p-23F;
  const std::uint32_t exponent = (purpose == Purpose::weights ? 23 : 28) + (bits & 7);
  return static_cast<float>(whole >> 8) * std::bit_cast<float>((127 - exponent) << 23);
}

}  // namespace

void fill_random(const RandomStream& stream, std::int64_t offset, std::span<float> out) {
  const r123::Philox4x64 philox;
  const r123::Philox4x64::key_type key{{stream.seed, static_cast<std::uint64_t>(stream.purpose)}};
  const std::int64_t end = offset + std::ssize(out);
  // The bits of many counters are made before any is used, so that the second loop is vectorised.
  std::array<std::uint32_t, 32 * values_per_counter> bits;
  for (std::int64_t first = offset - offset % values_per_counter; first < end;
       first += std::ssize(bits)) {
    const std::int64_t last = std::min(first + std::ssize(bits), end);
    for (std::int64_t at = first; at < last; at += values_per_counter) {
      const auto words = philox(
          {{static_cast<std::uint64_t>(at / values_per_counter),
            static_cast<std::uint64_t>(stream.tensor), static_cast<std::uint64_t>(stream.worker),
            static_cast<std::uint64_t>(stream.step)}},
          key);
      for (std::size_t word = 0; word < 4; ++word)
        std::memcpy(&bits[at - first + 2 * word], &words.v[word], sizeof words.v[word]);
    }
    for (std::int64_t i = std::max(first, offset); i < last; ++i)
      out[i - offset] = to_value(bits[i - first], stream.purpose);
  }
}

std::vector<std::int32_t> shuffled(std::uint64_t seed, std::int64_t epoch, std::int64_t count) {
  const r123::Philox4x64::key_type key{{seed, static_cast<std::uint64_t>(Purpose::order)}};
  std::vector<std::int32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (std::uint64_t i = 1; i < order.size(); ++i) {
    const auto words = r123::Philox4x64()({{i, 0, 0, static_cast<std::uint64_t>(epoch)}}, key);
    std::swap(order[i], order[words[0] % (i + 1)]);
  }
  return order;
}

}  // namespace fusedstep::suite
