#pragma once

#include <cstdint>

namespace fusedstep {

/// The most logical workers that a collective can have.
inline constexpr int max_workers = 65536;
/// The most samples that one worker can have in one step.
inline constexpr std::int64_t max_samples = std::int64_t{1} << 40;

/// Consecutive logical workers.
struct WorkerRange {
  int first = 0;
  int count = 0;
};

/// Returns the workers that a rank hosts if they are split evenly and in order. With more ranks
/// than workers, some ranks host none.
/// @param rank The rank, counted from 0.
/// @param ranks The number of ranks.
/// @param workers The number of logical workers on all ranks together.
inline WorkerRange workers_of_rank(int rank, int ranks, int workers) {
  const auto start = [&](std::int64_t r) {
    return static_cast<int>((r * workers + ranks - 1) / ranks);
  };
  return {start(rank), start(rank + 1) - start(rank)};
}

}  // namespace fusedstep
