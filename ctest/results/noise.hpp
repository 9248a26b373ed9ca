#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>

namespace fusedstep::test {

/// Seeded noise that is the same with every standard library.
class Noise {
 public:
  explicit Noise(std::uint64_t seed) : bits_(seed) {}

  double uniform() { return (static_cast<double>(bits_() >> 11) + 0.5) * 0x1p-53; }
  bool one_in(int count) { return uniform() * count < 1; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  std::mt19937_64 bits_;
};

}  // namespace fusedstep::test
