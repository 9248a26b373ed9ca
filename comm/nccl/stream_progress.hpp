#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/fill_zero.hpp>

namespace fusedstep::detail {

/// Tracks how far a GPU's stream has come through NCCL's groups. One thread enqueues markers, which
/// are kernels that write to pinned memory, and the watchdog polls that memory. To poll a CUDA
/// event it would have to call CUDA, which could block behind the very wait that the watchdog is
/// there to end, and would break a capture.
class StreamProgress {
 public:
  explicit StreamProgress(const Executor& executor)
      : executor_(executor),
        memory_(allocate_pinned(executor, sizeof(Words))),
        words_(*new(memory_.get()) Words) {}

  /// Enqueues a marker behind a group that is not being captured.
  void mark_group_end() { fill_words(executor_, &words_.passed_group, 1, ++enqueued_group_); }

  /// These two enqueue the markers round a group that is being captured. The host does not learn
  /// when a graph is replayed, so the GPU must also say when such a group begins.
  void mark_captured_begin() { fill_words(executor_, &words_.in_replayed_group, 1, 1); }
  void mark_captured_end() { fill_zero(executor_, &words_.in_replayed_group, 2); }

  /// Returns whether a group has ended since the last poll, or none is unfinished.
  bool poll() {
    const std::uint32_t passed = std::atomic_ref(words_.passed_group);
    const bool group_ended = std::exchange(polled_group_, passed) != passed;
    const bool replay_ended = std::atomic_ref(words_.none_replayed).exchange(1) == 0;
    const bool is_idle =
        passed == enqueued_group_ && std::atomic_ref(words_.in_replayed_group) == 0;
    return group_ended || replay_ended || is_idle;
  }

 private:
  struct Words {
    std::uint32_t in_replayed_group = 0;
    /// The watchdog sets this word. The end of a replayed group clears it and the one before.
    std::uint32_t none_replayed = 1;
    std::uint32_t passed_group = 0;  ///< The number of the last group that ended outside a graph.
  };

  Executor executor_;
  std::shared_ptr<std::byte> memory_;
  Words& words_;
  std::atomic<std::uint32_t> enqueued_group_ = 0;
  std::uint32_t polled_group_ = 0;
};

}  // namespace fusedstep::detail
