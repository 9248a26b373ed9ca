#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <mutex>

#include <fusedstep/kernels/core/launcher.hpp>

namespace fusedstep::detail {

/// Copies from the caller's memory to a GPU through a ring of pinned slots. The caller may then
/// reuse its memory at once, which CUDA does not promise for a copy from pageable memory.
///
/// The host waits only if the GPU is a whole ring behind. The first upload allocates the ring.
class UploadRing {
 public:
  static constexpr std::size_t slots = 128, slot_bytes = 64 << 10;

  /// Enqueues the copy on `stream`. Several threads may call this, for streams of one GPU.
  void upload(DeviceLauncher& stream, void* to, const void* from, std::size_t bytes);

 private:
  std::mutex mutex_;
  std::shared_ptr<std::byte> pinned_;
  /// Each follows the last copy out of its slot.
  std::array<std::unique_ptr<StreamEvent>, slots> copied_;
  std::size_t next_ = 0;
};

}  // namespace fusedstep::detail
