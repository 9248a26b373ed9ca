#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace fusedstep::suite {

/// What random values are for. It is part of the generator's key, and chooses their distribution.
enum class Purpose : std::uint8_t {
  weights,
  gradients,
  /// Gradients of 8 bits, whose sum over any number of workers is exact in any order.
  coarse_gradients,
  /// A perceptron's initial weights and synthetic samples are both uniform from -1 to 1.
  layers,
  samples,
  order
};

/// Names one sequence of random values. Any part of it can be made without the rest.
struct RandomStream {
  std::uint64_t seed;
  Purpose purpose;
  std::int64_t tensor;
  std::int64_t step = 0;
  std::int64_t worker = 0;
};

/// Writes the stream's values from index `offset` on. The generator is Philox4x64-10 (Salmon et
/// al., "Parallel random numbers: as easy as 1, 2, 3").
void fill_random(const RandomStream& stream, std::int64_t offset, std::span<float> out);

/// Returns the numbers below `count` in that epoch's order, by a Fisher-Yates shuffle.
std::vector<std::int32_t> shuffled(std::uint64_t seed, std::int64_t epoch, std::int64_t count);

}  // namespace fusedstep::suite
