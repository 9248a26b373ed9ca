#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include <fusedstep/kernels/core/launcher.hpp>

namespace fusedstep::detail {

/// Copies from the caller's memory to a GPU through a ring of pinned slots. The caller may then
/// reuse its memory at once, which CUDA does not promise for a copy from pageable memory.
///
/// Small uploads that follow one another on a stream go into the same slot. The host waits only if
/// the GPU is a whole ring behind. The first upload allocates the ring.
class UploadRing {
 public:
  static constexpr std::size_t slots = 128, slot_bytes = 64 << 10;

  /// Enqueues the copy on `stream`. Several threads may call this, for streams of one GPU.
  void upload(DeviceLauncher& stream, void* to, const void* from, std::size_t bytes);

 private:
  static constexpr std::size_t alignment = 64;
  /// A launcher and a thread. Together they stand for one stream, even for `cudaStreamPerThread`.
  using Writer = std::pair<std::uint64_t, std::thread::id>;

  /// Returns room in the present slot, or else waits until the next is free and moves on to that.
  std::byte* reserve(const DeviceLauncher& stream, std::size_t bytes);

  std::mutex mutex_;
  std::shared_ptr<std::byte> pinned_;
  /// Each follows the last copy out of its slot.
  std::array<std::unique_ptr<StreamEvent>, slots> copied_;
  std::size_t slot_ = 0, used_ = 0;
  /// Who writes to the present slot. It has one event, so all its copies must be on one stream.
  Writer writer_;
};

}  // namespace fusedstep::detail
