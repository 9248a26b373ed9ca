#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <fusedstep/kernels/core/executor.hpp>

// The back ends that tests run on, by name:
//   an instruction set, such as "avx2"   `Executor::host` with that set
//   "openmp"                             `Executor::openmp`
//   "emulated"                           `Executor::emulated_gpu`
//   "gpu"                                `Executor::cuda`, on one non-blocking stream per process
//   "kokkos_gpu"                         `Executor::preferred`, if Kokkos has a GPU back end
namespace fusedstep::test {

/// Returns why a back end cannot run here, or an empty string if it can.
std::string why_absent(const std::string& backend);

/// Returns an executor of a back end that is present. For "gpu", the ranks of a host take its GPUs
/// in turn, and this rank's becomes the current device.
Executor executor_of(const std::string& backend, const Tuning& tuning = {});

/// Returns an executor for a GPU if one works, and otherwise for the CPU.
Executor gpu_or_host();

/// A test that runs on every back end, and is skipped on those that this machine or build lacks.
class OnEveryBackend : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (const std::string reason = why_absent(GetParam()); !reason.empty())
      GTEST_SKIP() << "there is no " << GetParam() << " here: " << reason;
  }

  static Executor executor(std::int64_t chunk_size = 0) {
    return executor_of(GetParam(), {.chunk_size = chunk_size});
  }
};

/// Returns the instruction sets of this kind of processor.
std::vector<std::string> cpu_backends();
/// Returns "gpu", and "kokkos_gpu" if Kokkos has a GPU back end, followed by `others`.
std::vector<std::string> gpu_backends(const std::vector<std::string>& others = {});
/// Returns the instruction sets, the emulated GPU and the real ones, followed by `others`.
std::vector<std::string> all_backends(const std::vector<std::string>& others = {});

inline auto every_cpu_backend() { return testing::ValuesIn(cpu_backends()); }
inline auto every_gpu_backend() { return testing::ValuesIn(gpu_backends({"emulated"})); }
inline auto every_real_gpu_backend() { return testing::ValuesIn(gpu_backends()); }
inline auto every_backend() { return testing::ValuesIn(all_backends()); }
/// The OpenMP launcher runs the same kernels as Kokkos's, so only a few suites add it.
inline auto every_backend_and_openmp() { return testing::ValuesIn(all_backends({"openmp"})); }

inline std::string backend_name(const testing::TestParamInfo<std::string>& info) {
  return info.param;
}

}  // namespace fusedstep::test
