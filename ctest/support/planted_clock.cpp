// Gives chosen kernels a known duration, so that tests can check reported times and the verdicts
// that follow from them on any machine, however busy.
//
// It is both a Kokkos tool and a preloaded replacement for `steady_clock`. The clock runs as usual,
// but jumps ahead at each launch of a kernel that FUSEDSTEP_TEST_KERNEL_SECONDS lists, as in
// "fusedstep::optim::update 4 fusedstep::traffic 2". Nothing sleeps.
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <sstream>
#include <string>

namespace {

std::atomic<std::int64_t> skipped_nanoseconds;

}  // namespace

std::chrono::steady_clock::time_point std::chrono::steady_clock::now() noexcept {
  timespec real{};
  clock_gettime(CLOCK_MONOTONIC, &real);
  return time_point(seconds(real.tv_sec) + nanoseconds(real.tv_nsec + skipped_nanoseconds));
}

extern "C" void kokkosp_begin_parallel_for(const char* kernel, std::uint32_t /*device*/,
                                           std::uint64_t* /*id*/) {
  const char* const planted = std::getenv("FUSEDSTEP_TEST_KERNEL_SECONDS");
  std::istringstream list(planted != nullptr ? planted : "");
  std::string label;
  for (double seconds = 0; list >> label >> seconds;) {
    if (label == kernel) skipped_nanoseconds += static_cast<std::int64_t>(seconds * 1e9);
  }
}
