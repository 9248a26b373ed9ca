#pragma once

#include <cstdint>

namespace fusedstep {

inline constexpr int max_workers = 65536;
/// Of one worker in one step.
inline constexpr std::int64_t max_samples = std::int64_t{1} << 40;

/// Consecutive logical workers.
struct WorkerRange {
  int first = 0;
  int count = 0;
};

/// The workers that a rank hosts: an even share, in order, which may be none.
inline WorkerRange workers_of_rank(int rank, int ranks, int workers) {
  const auto start = [&](std::int64_t r) {
    return static_cast<int>((r * workers + ranks - 1) / ranks);
  };
  return {start(rank), start(rank + 1) - start(rank)};
}

}  // namespace fusedstep
