#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

// The program's own calls to Kokkos, OpenMP and CUDA. They are kept here so that few files need
// the device compiler.
namespace fusedstep::suite {

/// Keeps Kokkos initialised for its lifetime.
class KokkosRuntime {
 public:
  KokkosRuntime(int threads, std::optional<int> gpu);
  ~KokkosRuntime();
  KokkosRuntime(const KokkosRuntime&) = delete;
  KokkosRuntime& operator=(const KokkosRuntime&) = delete;
};

/// Calls `work` for 0 to `count - 1` on the host's threads, and passes on an exception.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& work);

/// Returns the CPUs that this process's threads may run on.
std::set<int> allowed_cpus();

/// Returns the number of OpenMP places, or 0 if OpenMP does not bind threads.
int count_places();
/// Returns the affinity of each of Kokkos's host threads. Kokkos must have been initialised.
std::vector<std::set<int>> cpus_of_each_thread();

bool has_kokkos_tool();
bool kokkos_checks_bounds();

bool has_gpu_backend();
/// Returns whether Kokkos has CUDA, and so cannot start without a GPU.
bool needs_cuda_gpu();

/// A CUDA device that this process can see, as it is known before Kokkos starts.
struct VisibleGpu {
  std::string name, id;
  std::string fault = {};  ///< The reason why it cannot be used, if one is known.
};

/// Returns the GPUs in the order of CUDA's numbers. Throws `std::runtime_error` if CUDA cannot
/// start.
std::vector<VisibleGpu> visible_gpus();
/// Creates a CUDA context on a GPU. Returns the reason if that fails, and otherwise an empty
/// string.
std::string open_gpu(int number);

/// The GPU that this rank has opened.
struct Gpu {
  std::string name, id;
  std::string bus;      ///< The PCI address, which all MIG slices of a GPU have in common.
  int driver, runtime;  ///< Versions of CUDA, such as 13000.
  std::int64_t bytes, free_bytes;

  std::string label(const std::string& host) const {
    return "GPU " + id.substr(0, 8) + " of " + host;
  }
};

/// Returns the CUDA device that Kokkos uses, or nothing in a build without CUDA.
std::optional<Gpu> current_gpu();

}  // namespace fusedstep::suite
