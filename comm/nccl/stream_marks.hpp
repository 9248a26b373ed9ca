#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/fill_zero.hpp>

namespace fusedstep::detail {

/// How far a GPU's stream has come, for one thread that places marks and one that watches them. A
/// mark is a kernel that clears a pinned word. Unlike with an event, the watcher needs no call to
/// CUDA, which could block behind the very wait that it is there to end.
class StreamMarks {
 public:
  explicit StreamMarks(const Executor& executor)
      : executor_(executor), words_(allocate_pinned(executor, slots * sizeof(std::uint32_t))) {}

  bool has_room() const { return placed_ - passed_ < slots; }

  /// Behind all that has been launched.
  void place() {
    std::uint32_t& word = word_of(placed_);
    std::atomic_ref{word}.store(1);
    ++placed_;
    fill_zero(executor_, &word, 1);
  }

  /// Whether the stream has passed a mark since the last look, or has none before it.
  bool look() {
    bool moved = passed_ == placed_;
    for (; passed_ < placed_ && std::atomic_ref(word_of(passed_)) == 0; moved = true) ++passed_;
    return moved;
  }

 private:
  static constexpr std::int64_t slots = 1 << 14;

  std::uint32_t& word_of(std::int64_t mark) const {
    return reinterpret_cast<std::uint32_t*>(words_.get())[mark % slots];
  }

  Executor executor_;
  std::shared_ptr<std::byte> words_;
  std::atomic<std::int64_t> placed_ = 0, passed_ = 0;
};

}  // namespace fusedstep::detail
