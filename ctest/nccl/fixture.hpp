#pragma once

#include <array>
#include <cstdlib>
#include <numeric>
#include <set>
#include <string>

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <fusedstep/comm/nccl_transport.hpp>
#include <fusedstep/ctest/comm/world.hpp>
#include <fusedstep/ctest/nccl/stand_in.hpp>
#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/kernels/core/launcher.hpp>

#ifdef FUSEDSTEP_NCCL_ON_CUDA
#include <cuda_runtime_api.h>
#endif

namespace fusedstep::test {

/// One value for each rank, which `exchange` gathers with one set of messages.
class RankValues {
 public:
  RankValues(const Executor& gpu, Transport& transport)
      : gpu_(gpu),
        transport_(transport),
        arrays_(gpu),
        all_(arrays_.add(Values(transport.size()))) {
    detail::list_all_to_all(transport, static_cast<std::byte*>(all_.data()), sizeof(float), sends,
                            receives);
  }

  /// Gives this rank the value `first + rank`. It also overwrites those of the others.
  void write(int first) {
    arrays_.write(all_, Values(transport_.size(), static_cast<float>(first + transport_.rank())));
  }
  void exchange() {
    transport_.start(gpu_, 0, sends, receives);
    transport_.finish(gpu_, 0);
  }
  void expect_all_from(int first) {
    Values expected(transport_.size());
    std::iota(expected.begin(), expected.end(), static_cast<float>(first));
    EXPECT_EQ(arrays_.read(all_), expected);
  }

  std::vector<Message> sends, receives;

 private:
  Executor gpu_;
  Transport& transport_;
  Arrays arrays_;
  Tensor all_;
};

/// A test of the NCCL transport: on the emulated GPU if the stand-in is preloaded, and otherwise on
/// a GPU with the real NCCL. All ranks skip it if one has neither.
class Nccl : public testing::Test {
 protected:
  void SetUp() override {
    std::string backend = "emulated";
    if (stand_in == nullptr) backend = gpu_backends().back();
    if (const auto absent = detail::first_text(*world(), why_absent(backend)))
      GTEST_SKIP() << absent->where() << absent->text;
    gpu = executor_of(backend);
    if (stand_in != nullptr) return;
    if (const auto obstacle = detail::first_text(*world(), nccl_obstacle(gpu)))
      GTEST_SKIP() << obstacle->where() << obstacle->text;
    const auto boards = detail::gather_text(*world(), board_of(gpu));
    if (std::set(boards.begin(), boards.end()).size() < boards.size())
      GTEST_SKIP() << "ranks share a GPU; scripts/check-gpu gets round that";
  }

  std::shared_ptr<Transport> connect(double timeout = 120) const {
    return nccl_transport(world(), gpu, {timeout});
  }

  /// Returns a time-out that a test can wait for. A real NCCL takes seconds to connect.
  double short_timeout() const { return stand_in != nullptr ? 1 : 15; }

  NcclStandIn* const stand_in =
      static_cast<NcclStandIn*>(dlsym(RTLD_DEFAULT, "fusedstep_nccl_stand_in"));
  Executor gpu = Executor::openmp();
  const int rank = world()->rank(), size = world()->size();

 private:
  /// Returns what NCCL tells GPUs apart by.
  static std::string board_of([[maybe_unused]] const Executor& executor) {
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    const char* const posed_host = std::getenv("NCCL_HOSTID");
    std::array<char, 32> bus{};
#ifdef FUSEDSTEP_NCCL_ON_CUDA
    cudaDeviceGetPCIBusId(bus.data(), static_cast<int>(bus.size()),
                          detail::device_launcher(executor).cuda_device());
#endif
    return std::string(posed_host != nullptr ? posed_host : host.data()) + ' ' + bus.data();
  }
};

}  // namespace fusedstep::test
