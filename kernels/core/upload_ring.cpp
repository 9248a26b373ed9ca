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
  for (std::size_t done = 0; done < bytes; done += slot_bytes) {
    const std::size_t count = std::min(bytes - done, slot_bytes);
    std::byte* const staged = reserve(stream, count);
    std::memcpy(staged, static_cast<const std::byte*>(from) + done, count);
    stream.copy_in_order(static_cast<std::byte*>(to) + done, staged, count);
    copied_[slot_]->record(stream);
  }
}

std::byte* UploadRing::reserve(const DeviceLauncher& stream, std::size_t bytes) {
  const Writer writer{stream.id(), std::this_thread::get_id()};
  if (writer != writer_ || used_ + bytes > slot_bytes) {
    const std::size_t next = (slot_ + 1) % slots;
    copied_[next]->wait();
    slot_ = next;
    used_ = 0;
    writer_ = writer;
  }
  std::byte* const first = pinned_.get() + slot_ * slot_bytes + used_;
  used_ += (bytes + alignment - 1) / alignment * alignment;
  return first;
}

}  // namespace fusedstep::detail
