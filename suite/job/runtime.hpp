#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <vector>

// The program's own use of the host's threads. They are Kokkos's while Kokkos is initialised, and
// otherwise OpenMP's.
namespace fusedstep::suite {

/// Sets the number of threads in the calling thread's OpenMP regions.
void set_openmp_threads(int threads);

/// Calls `work` for 0 to `count - 1` on the host's threads, and passes on an exception.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& work);

/// Returns the CPUs that this process's threads may run on.
std::set<int> allowed_cpus();

/// Returns the number of OpenMP places, or 0 if OpenMP does not bind threads.
int count_places();
/// Returns the affinity of each of the host's threads.
std::vector<std::set<int>> cpus_of_each_thread();

}  // namespace fusedstep::suite
