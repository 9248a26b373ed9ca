#pragma once

#include <set>
#include <string>
#include <vector>

#include <fusedstep/suite/job/ranks.hpp>

namespace fusedstep::suite {

/// The most threads that Kokkos's OpenMP back end can run.
inline constexpr int max_threads = 512;

/// The host, the CPUs and the threads that this rank runs on.
struct Placement {
  std::string host;
  std::set<int> cpus;
  int threads = 1;
  /// Whether these CPUs have to run more threads, of this rank and of others, than there are CPUs.
  bool oversubscribed = false;
  /// The result of `CpuTopology::wastes_cores` for the threads of all ranks on this host.
  bool wastes_cores = false;
  /// The CPUs of each thread. The list is empty if every thread may use all of `cpus`.
  std::vector<std::set<int>> thread_cpus = {};
};

/// Returns the value of OMP_NUM_THREADS, or 0 if it is not set.
int threads_from_environment();

/// Finds this rank's CPUs and chooses its number of threads. That is `threads` if it is not 0, or
/// else OMP_NUM_THREADS, or else the rank's CPUs divided by the number of ranks that may use them.
/// The call is collective.
Placement find_placement(const Ranks& ranks, int threads);

/// Completes `placement` with the CPUs that OpenMP has bound the threads on this host to. Kokkos
/// must have been initialised. The call is collective.
void record_thread_binding(const Ranks& ranks, Placement& placement);

}  // namespace fusedstep::suite
