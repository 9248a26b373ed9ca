#include <algorithm>
#include <exception>
#include <mutex>
#include <vector>

#include <Kokkos_Core.hpp>

#include <fusedstep/suite/job/cpus.hpp>
#include <fusedstep/suite/job/runtime.hpp>

namespace fusedstep::suite {

KokkosRuntime::KokkosRuntime(int threads, std::optional<int> gpu) {
  Kokkos::InitializationSettings settings;
  // The program gives its own warnings about binding.
  settings.set_num_threads(threads).set_disable_warnings(true);
  if (gpu) settings.set_device_id(*gpu);
  Kokkos::initialize(settings);
}

KokkosRuntime::~KokkosRuntime() { Kokkos::finalize(); }

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& work) {
  std::mutex mutex;
  std::exception_ptr failure;
  using Policy =
      Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace, Kokkos::IndexType<std::int64_t>>;
  Kokkos::parallel_for("fusedstep::suite", Policy(0, count), [&](std::int64_t item) {
    try {
      work(item);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      failure = std::current_exception();
    }
  });
  Kokkos::DefaultHostExecutionSpace().fence();
  if (failure) std::rethrow_exception(failure);
}

std::set<int> allowed_cpus() {
  std::set<int> cpus;
#ifdef KOKKOS_ENABLE_OPENMP
  // With OMP_PROC_BIND, OpenMP has bound this thread before `main`, so only its places still list
  // all CPUs of the process.
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> ids(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, ids.data());
    cpus.insert(ids.begin(), ids.end());
  }
  if (!cpus.empty()) return cpus;
#endif
  return cpus_of_this_thread();
}

int count_places() {
#ifdef KOKKOS_ENABLE_OPENMP
  return omp_get_num_places();
#else
  return 0;
#endif
}

std::vector<std::set<int>> cpus_of_each_thread() {
  std::vector<std::set<int>> all(Kokkos::DefaultHostExecutionSpace().concurrency());
#ifdef KOKKOS_ENABLE_OPENMP
#pragma omp parallel num_threads(static_cast<int>(all.size()))
  all[omp_get_thread_num()] = cpus_of_this_thread();
#endif
  std::ranges::replace(all, std::set<int>(), allowed_cpus());
  return all;
}

bool has_kokkos_tool() { return Kokkos::Tools::profileLibraryLoaded(); }

bool kokkos_checks_bounds() {
#ifdef KOKKOS_ENABLE_DEBUG_BOUNDS_CHECK
  return true;
#else
  return false;
#endif
}

}  // namespace fusedstep::suite
