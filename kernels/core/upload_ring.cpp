#include <algorithm>
#include <cstring>

#include <fusedstep/kernels/core/upload_ring.hpp>

namespace fusedstep::detail {

void UploadRing::upload(DeviceLauncher& stream, void* to, const void* from, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (pinned_ == nullptr) {
    for (auto& event : copied_) event = stream.make_event();
    pinned_ = stream.allocate_pinned(slots * slot_bytes);
  }
  for (std::size_t done = 0; done < bytes; done += slot_bytes, next_ = (next_ + 1) % slots) {
    const std::size_t count = std::min(bytes - done, slot_bytes);
    std::byte* const slot = pinned_.get() + next_ * slot_bytes;
    copied_[next_]->wait();
    std::memcpy(slot, static_cast<const std::byte*>(from) + done, count);
    stream.copy_in_order(static_cast<std::byte*>(to) + done, slot, count);
    copied_[next_]->record(stream);
  }
}

}  // namespace fusedstep::detail
