#include <Random123/philox.h>

#include <fusedstep/reference/core/random.hpp>

namespace fusedstep::reference {
namespace {

std::uint64_t split_mix(std::uint64_t state, std::uint64_t steps) {
  std::uint64_t z = state + steps * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

std::uint32_t word(std::uint64_t x) { return static_cast<std::uint32_t>(x); }

std::uint64_t key_for(std::uint64_t seed, std::uint64_t purpose, std::uint64_t tensor,
                      std::uint64_t step) {
  const auto words =
      r123::Philox4x32()({{word(step), word(step >> 32), word(tensor), word(purpose)}},
                         {{word(seed), word(seed >> 32)}});
  return words[0] + (std::uint64_t{words[1]} << 32);
}

std::uint16_t dither(std::uint64_t key, std::uint64_t span, std::uint64_t index) {
  const std::uint64_t pair = split_mix(key, span);
  return static_cast<std::uint16_t>((word(pair) + word(pair >> 32) * word(index)) >> 16);
}

}  // namespace

Dithers dithers(std::uint64_t seed, std::int64_t tensor, std::int64_t step, std::int64_t offset,
                std::int64_t count, std::uint64_t purpose) {
  const std::uint64_t key = key_for(seed, purpose, tensor, step);
  Dithers bits(count);
  for (std::int64_t i = 0; i < count; ++i)
    bits[i] = dither(key, (offset + i) / 128, (offset + i) % 128);
  return bits;
}

Dithers codec_dithers(std::uint64_t seed, std::uint64_t sender, std::uint64_t tensor,
                      std::uint64_t call, std::int64_t offset, std::int64_t count) {
  const std::uint64_t key = key_for(seed, 4 + 256 * sender, tensor, call);
  Dithers bits(count);
  for (std::int64_t i = 0; i < count; ++i) bits[i] = dither(key, offset + i / 32 * 32, i % 32);
  return bits;
}

}  // namespace fusedstep::reference
