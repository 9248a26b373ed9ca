#pragma once

#include <set>
#include <string>

#include <fusedstep/suite/job/ranks.hpp>

namespace fusedstep::suite {

/// The most that Kokkos's OpenMP back end can run.
inline constexpr int max_threads = 512;

/// Where this rank runs.
struct Placement {
  std::string host;
  std::set<int> cpus;
  int threads = 1;
  /// Whether more threads, of this rank and others, want these CPUs than there are.
  bool oversubscribed = false;
};

/// OMP_NUM_THREADS, or 0.
int threads_from_environment();

/// Collective. With `threads` 0, a rank takes OMP_NUM_THREADS, or else its share of its CPUs.
Placement find_placement(const Ranks& ranks, int threads);

/// Such as "0-3,8".
std::string format_cpus(const std::set<int>& cpus);

}  // namespace fusedstep::suite
