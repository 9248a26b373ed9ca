#pragma once

#include <set>
#include <string>
#include <vector>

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
  bool crowds_cores = false;  ///< As `CpuTopology` has it, for all threads on this host.
  std::vector<std::set<int>> thread_cpus = {};  ///< Empty unless they are pinned within `cpus`.
};

/// OMP_NUM_THREADS, or 0.
int threads_from_environment();

/// Collective. With `threads` 0, a rank takes OMP_NUM_THREADS, or else its share of its CPUs.
Placement find_placement(const Ranks& ranks, int threads);

/// Collective, once Kokkos runs. Looks at where the threads of this host have really been put.
void survey_threads(const Ranks& ranks, Placement& placement);

}  // namespace fusedstep::suite
