#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/executor.hpp>

// Loops that move memory and compute next to nothing.
namespace fusedstep::detail {

/// The memory traffic of a kernel, over flat arrays of `size` finite values each.
struct Traffic {
  static constexpr int max_updated = 3;

  std::int64_t size = 0;
  const float* read = nullptr;       ///< Only read. May be null.
  float* updated[max_updated] = {};  ///< Read and written back. Unused ones are null, and last.
  float* written = nullptr;          ///< Only written, with zeros. May be null.

  std::int64_t bytes() const;
};

/// Causes that traffic, which gives the kernel's limit.
void move_memory(const Executor& executor, const Traffic& traffic);

void fill_zero(const Executor& executor, float* values, std::int64_t size);

struct TrafficArgs {
  std::int64_t size, chunk_size;
  const float* read;
  float* arrays[Traffic::max_updated + 1];
  int updated;  ///< How many of `arrays` keep their values.
  bool writes;  ///< Whether one more is overwritten.
  float zero;   ///< Unknown to the compiler, so that no load or store can be dropped.
};

struct FillZeroArgs {
  float* values;
  std::int64_t size, chunk_size;
};

}  // namespace fusedstep::detail
