#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

// All that the program itself asks of Kokkos, OpenMP and CUDA.
namespace fusedstep::suite {

/// Kokkos is initialised while this lives.
class KokkosRuntime {
 public:
  KokkosRuntime(int threads, std::optional<int> gpu);
  ~KokkosRuntime();
  KokkosRuntime(const KokkosRuntime&) = delete;
  KokkosRuntime& operator=(const KokkosRuntime&) = delete;
};

/// Calls `work` for 0 to `count - 1` on the host's threads, and passes on an exception.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& work);

/// The CPUs that this process's threads may run on.
std::set<int> allowed_cpus();

/// OpenMP's, or 0 if it does not pin threads.
int count_places();
/// Where each of Kokkos's threads may really run, once that has started.
std::vector<std::set<int>> cpus_of_each_thread();

bool has_kokkos_tool();
bool kokkos_checks_bounds();

bool has_gpu_backend();
/// Whether Kokkos has CUDA, and so cannot start without a GPU.
bool needs_cuda_gpu();

/// A CUDA device before Kokkos has started.
struct VisibleGpu {
  std::string name, id;
  std::string fault = {};  ///< Why it cannot be used, if that is known.
};

/// By their numbers in this process. Throws `std::runtime_error` if CUDA cannot start.
std::vector<VisibleGpu> visible_gpus();
/// Makes a context on one. Returns why that failed, or nothing.
std::string open_gpu(int number);

struct Gpu {
  std::string name, id;
  std::string bus;      ///< The slices of one GPU have the same.
  int driver, runtime;  ///< Versions of CUDA, such as 13000.
  std::int64_t bytes, free_bytes;

  std::string label(const std::string& host) const {
    return "GPU " + id.substr(0, 8) + " of " + host;
  }
};

/// The CUDA device that Kokkos uses, in a build that has one.
std::optional<Gpu> current_gpu();

}  // namespace fusedstep::suite
