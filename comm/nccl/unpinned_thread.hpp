#pragma once

#include <array>
#include <cstring>

#include <sched.h>

namespace fusedstep::detail {

/// If the calling thread is pinned to one core, this lets it run on all CPUs of its control group
/// for its lifetime. A new thread inherits its creator's affinity mask, so NCCL's proxy threads and
/// the watchdog would otherwise share the core on which the caller spins in a fence.
///
/// A wider mask leaves room for those threads and is the user's choice, so it stays as it is.
class UnpinnedThread {
 public:
  UnpinnedThread() {
    constexpr int cpus_of_a_core = 2;
    if (sched_getaffinity(0, sizeof(Mask), before_.data()) != 0 ||
        CPU_COUNT_S(sizeof(Mask), before_.data()) > cpus_of_a_core) {
      return;
    }
    Mask all;
    std::memset(all.data(), 0xff, sizeof(Mask));  // Linux drops the CPUs that are not allowed.
    was_pinned_ = sched_setaffinity(0, sizeof(Mask), all.data()) == 0;
  }
  ~UnpinnedThread() {
    if (was_pinned_) sched_setaffinity(0, sizeof(Mask), before_.data());
  }
  UnpinnedThread(const UnpinnedThread&) = delete;
  UnpinnedThread& operator=(const UnpinnedThread&) = delete;

 private:
  /// An affinity mask for up to 16,384 CPUs.
  using Mask = std::array<cpu_set_t, 16>;

  Mask before_{};
  bool was_pinned_ = false;
};

}  // namespace fusedstep::detail
