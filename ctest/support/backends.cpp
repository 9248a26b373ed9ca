#include <algorithm>
#include <cstdlib>

#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/kernels/runtime/cuda_status.hpp>

#ifdef FUSEDSTEP_HAS_PLAIN_CUDA
#include <fusedstep/kernels/runtime/cuda_calls.hpp>
#endif

namespace fusedstep::test {
namespace {

/// This process's stream for the back end "gpu", or the reason why it has none.
struct TestStream {
  CUstream_st* stream = nullptr;
  std::string obstacle = {};
};

#ifdef FUSEDSTEP_HAS_PLAIN_CUDA
int rank_on_this_host() {
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}) {
    if (const char* value = std::getenv(name)) return std::stoi(value);
  }
  return 0;
}

/// The stream does not wait for the default stream, so work on the wrong one makes a test fail.
TestStream open_test_stream() {
  TestStream opened{.obstacle = detail::cuda_driver_obstacle()};
  if (!opened.obstacle.empty()) return opened;
  // A Kokkos with CUDA has chosen this rank's GPU already.
  if (Executor::preferred().on_host()) {
    int count = 0;
    detail::check_cuda(cudaGetDeviceCount(&count), "cudaGetDeviceCount");
    detail::check_cuda(cudaSetDevice(rank_on_this_host() % count), "cudaSetDevice");
  }
  if (const std::string obstacle = detail::plain_cuda_obstacle(); !obstacle.empty())
    return {.obstacle = "the GPU " + obstacle};
  detail::check_cuda(cudaStreamCreateWithFlags(&opened.stream, cudaStreamNonBlocking),
                     "cudaStreamCreateWithFlags");
  return opened;
}
#else
TestStream open_test_stream() { return {.obstacle = "this build has no CUDA launcher"}; }
#endif

const TestStream& test_stream() {
  static const TestStream opened = open_test_stream();
  return opened;
}

}  // namespace

std::string why_absent(const std::string& backend) {
  if (backend == "emulated" || backend == "openmp") return "";
  if (backend == "gpu") return test_stream().obstacle;
  if (backend == "kokkos_gpu")
    return Executor::preferred().on_host() ? "Kokkos has no GPU back end" : "";
  return std::ranges::count(available_simd(), backend) > 0 ? ""
                                                           : "this processor or build lacks it";
}

Executor executor_of(const std::string& backend, const Tuning& tuning) {
  if (backend == "gpu") return Executor::cuda(test_stream().stream, tuning);
  if (backend == "kokkos_gpu") return Executor::preferred(tuning);
  if (backend == "emulated") return Executor::emulated_gpu(tuning);
  if (backend == "openmp") return Executor::openmp(tuning);
  Tuning with_set = tuning;
  with_set.simd = backend;
  return Executor::host(with_set);
}

Executor gpu_or_host() {
  return why_absent("gpu").empty() ? executor_of("gpu") : Executor::preferred();
}

std::vector<std::string> cpu_backends() {
#if defined(__x86_64__)
  return {"portable", "sse2", "avx2", "avx512"};
#else
  return {"portable", std::string(available_simd().back())};
#endif
}

std::vector<std::string> gpu_backends(const std::vector<std::string>& others) {
  std::vector<std::string> all{"gpu"};
#ifdef FUSEDSTEP_HAS_KOKKOS_GPU
  all.emplace_back("kokkos_gpu");
#endif
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

std::vector<std::string> all_backends(const std::vector<std::string>& others) {
  std::vector<std::string> all = cpu_backends();
  all.emplace_back("emulated");
  const std::vector<std::string> rest = gpu_backends(others);
  all.insert(all.end(), rest.begin(), rest.end());
  return all;
}

}  // namespace fusedstep::test
