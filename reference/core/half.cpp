#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include <fusedstep/reference/core/half.hpp>

namespace fusedstep::reference {
namespace {

constexpr std::uint16_t bf16_nan = 0x7fc0;
constexpr std::uint16_t f16_infinity = 0x7c00;
constexpr std::uint16_t f16_nan = 0x7e00;
constexpr std::uint16_t sign_bit = 0x8000;

float two_to(int exponent) { return std::bit_cast<float>((127 + exponent) << 23); }

}  // namespace

float from_bf16(std::uint16_t code) { return std::bit_cast<float>(std::uint32_t{code} << 16); }

float from_f16(std::uint16_t code) {
  const int exponent = code >> 10 & 31;
  const int fraction = code & 1023;
  float size = static_cast<float>(exponent == 0 ? fraction : 1024 + fraction) *
               two_to(std::max(exponent, 1) - 25);
  if (exponent == 31) {
    size = fraction == 0 ? std::numeric_limits<float>::infinity()
                         : std::numeric_limits<float>::quiet_NaN();
  }
  return std::copysign(size, static_cast<float>(sign_bit - 1 - code));
}

std::uint16_t to_bf16(float x) {
  if (std::isnan(x)) return bf16_nan;
  const std::uint32_t kept = std::bit_cast<std::uint32_t>(x) / 65536;
  const std::uint32_t cut = std::bit_cast<std::uint32_t>(x) % 65536;
  // The code rounds up if the cut-off part is above one half, or is one half and the code is odd.
  return static_cast<std::uint16_t>(kept + (2 * cut + kept % 2 > 65536 ? 1 : 0));
}

std::uint16_t to_bf16(float x, std::uint16_t dither) {
  if (std::isnan(x)) return bf16_nan;
  const auto bits = std::bit_cast<std::uint32_t>(x);
  return static_cast<std::uint16_t>(bits / 65536 + (bits % 65536 + dither) / 65536);
}

std::uint16_t to_f16(float x) {
  const int sign = std::signbit(x) ? sign_bit : 0;
  const float size = std::fabs(x);
  if (!(size < 65520))
    return static_cast<std::uint16_t>(sign | (std::isnan(x) ? f16_nan : f16_infinity));
  const int exponent = std::max((std::bit_cast<std::int32_t>(size) >> 23) - 127, -14);
  const auto steps = static_cast<int>(std::lrint(size * two_to(10 - exponent)));
  return static_cast<std::uint16_t>(sign | ((exponent + 14) * 1024 + steps));
}

}  // namespace fusedstep::reference
