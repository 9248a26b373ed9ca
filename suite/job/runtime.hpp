#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>

// All that the program itself asks of Kokkos, OpenMP and CUDA.
namespace fusedstep::suite {

/// Kokkos is initialised while this lives.
class KokkosRuntime {
 public:
  explicit KokkosRuntime(int threads);
  ~KokkosRuntime();
  KokkosRuntime(const KokkosRuntime&) = delete;
  KokkosRuntime& operator=(const KokkosRuntime&) = delete;
};

/// Calls `work` for 0 to `count - 1` on the host's threads, and passes on an exception.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& work);

/// The CPUs that this process's threads may run on.
std::set<int> allowed_cpus();

struct Gpu {
  std::string name, id;
  int driver;
  std::int64_t free_bytes;
};

/// The CUDA device that Kokkos uses, in a build that has one.
std::optional<Gpu> current_gpu();

}  // namespace fusedstep::suite
