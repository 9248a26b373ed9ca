#include <algorithm>
#include <exception>
#include <mutex>
#include <vector>

#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/launcher.hpp>
#include <fusedstep/suite/job/cpus.hpp>
#include <fusedstep/suite/job/runtime.hpp>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace fusedstep::suite {

void set_openmp_threads([[maybe_unused]] int threads) {
#ifdef _OPENMP
  omp_set_num_threads(threads);
#endif
}

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& work) {
  std::mutex mutex;
  std::exception_ptr failure;
  const auto guarded = [&](std::int64_t item) {
    try {
      work(item);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      failure = std::current_exception();
    }
  };
  const auto call = [](const void* context, std::int64_t item) {
    (*static_cast<decltype(guarded)*>(context))(item);
  };
  const Executor host = detail::any_host_executor();
  detail::host_launcher(host).parallel_for(
      {.label = "fusedstep::suite", .count = count, .call = call, .context = &guarded});
  if (failure) std::rethrow_exception(failure);
}

std::set<int> allowed_cpus() {
  std::set<int> cpus;
#ifdef _OPENMP
  // With OMP_PROC_BIND, OpenMP has bound this thread before `main`, so only its places still list
  // all CPUs of the process.
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> ids(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, ids.data());
    cpus.insert(ids.begin(), ids.end());
  }
#endif
  return cpus.empty() ? cpus_of_this_thread() : cpus;
}

int count_places() {
#ifdef _OPENMP
  return omp_get_num_places();
#else
  return 0;
#endif
}

std::vector<std::set<int>> cpus_of_each_thread() {
  const Executor host = detail::any_host_executor();
  std::vector<std::set<int>> all(host.concurrency());
#ifdef _OPENMP
  // The threads of Kokkos's other back ends are not OpenMP's, and count as unbound.
  if (host.name().ends_with("OpenMP")) {
#pragma omp parallel num_threads(static_cast<int>(all.size())) default(none) shared(all)
    all[omp_get_thread_num()] = cpus_of_this_thread();
  }
#endif
  std::ranges::replace(all, std::set<int>(), allowed_cpus());
  return all;
}

}  // namespace fusedstep::suite
