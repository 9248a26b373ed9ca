#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/fill_zero.hpp>

namespace fusedstep::detail {

/// Tracks the progress of a GPU's stream. One thread records markers, and the watchdog polls them.
/// A marker is a kernel that clears a word of pinned memory. Polling a CUDA event instead would
/// need a call to CUDA, which could block behind the very wait that the watchdog is there to end.
class StreamProgress {
 public:
  explicit StreamProgress(const Executor& executor)
      : executor_(executor), words_(allocate_pinned(executor, slots * sizeof(std::uint32_t))) {}

  bool can_record() const { return recorded_ - passed_ < slots; }

  /// Enqueues a marker behind all work launched so far.
  void record() {
    std::uint32_t& word = word_of(recorded_);
    std::atomic_ref{word}.store(1);
    ++recorded_;
    fill_zero(executor_, &word, 1);
  }

  /// Returns whether the stream has passed a marker since the last poll, or has none ahead of it.
  bool poll() {
    bool moved = passed_ == recorded_;
    for (; passed_ < recorded_ && std::atomic_ref(word_of(passed_)) == 0; moved = true) ++passed_;
    return moved;
  }

 private:
  static constexpr std::int64_t slots = 1 << 14;

  std::uint32_t& word_of(std::int64_t marker) const {
    return reinterpret_cast<std::uint32_t*>(words_.get())[marker % slots];
  }

  Executor executor_;
  std::shared_ptr<std::byte> words_;
  std::atomic<std::int64_t> recorded_ = 0, passed_ = 0;
};

}  // namespace fusedstep::detail
