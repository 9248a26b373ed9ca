#pragma once

#include <cstdint>

namespace fusedstep::reference {

float from_bf16(std::uint16_t code);
float from_f16(std::uint16_t code);

/// These two functions round to the nearest, with ties to even.
std::uint16_t to_bf16(float x);
std::uint16_t to_f16(float x);

/// Rounds stochastically: away from zero if the 16 bits that are cut off, plus `dither`, reach
/// 2^16.
std::uint16_t to_bf16(float x, std::uint16_t dither);

}  // namespace fusedstep::reference
