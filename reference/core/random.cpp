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

}  // namespace

Dithers dithers(std::uint64_t seed, std::int64_t tensor, std::int64_t step, std::int64_t offset,
                std::int64_t count) {
  constexpr std::uint32_t purpose = 3;
  const auto word = [](auto x) { return static_cast<std::uint32_t>(x); };
  const auto words = r123::Philox4x32()({{word(step), word(step >> 32), word(tensor), purpose}},
                                        {{word(seed), word(seed >> 32)}});
  const std::uint64_t key = words[0] + (std::uint64_t{words[1]} << 32);
  Dithers bits(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::uint64_t pair = split_mix(key, (offset + i) / 128);
    bits[i] = static_cast<std::uint16_t>(
        (word(pair) + word(pair >> 32) * word((offset + i) % 128)) >> 16);
  }
  return bits;
}

}  // namespace fusedstep::reference
