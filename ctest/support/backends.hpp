#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <fusedstep/kernels/core/executor.hpp>

namespace fusedstep::test {

/// A test that runs on every back end, and is skipped on those that this machine or build lacks.
class OnEveryBackend : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "emulated") return;
    const bool present = GetParam() == "gpu" ? !Executor::preferred().on_host()
                                             : std::ranges::count(available_simd(), GetParam()) > 0;
    if (!present) GTEST_SKIP() << "there is no " << GetParam() << " here";
  }

  static Executor executor(std::int64_t chunk_size = 0) {
    if (GetParam() == "gpu") return Executor::preferred({.chunk_size = chunk_size});
    if (GetParam() == "emulated") return Executor::emulated_gpu({.chunk_size = chunk_size});
    return Executor::host({.simd = GetParam(), .chunk_size = chunk_size});
  }
};

inline std::vector<std::string> cpu_backends() {
#if defined(__x86_64__)
  return {"portable", "sse2", "avx2", "avx512"};
#else
  return {"portable", std::string(available_simd().back())};
#endif
}

inline auto every_cpu_backend() { return testing::ValuesIn(cpu_backends()); }

inline auto every_backend() {
  std::vector<std::string> all = cpu_backends();
  all.insert(all.end(), {"emulated", "gpu"});
  return testing::ValuesIn(all);
}

inline std::string backend_name(const testing::TestParamInfo<std::string>& info) {
  return info.param;
}

}  // namespace fusedstep::test
