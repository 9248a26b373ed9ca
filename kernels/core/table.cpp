#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/launcher.hpp>
#include <fusedstep/kernels/core/table.hpp>

namespace fusedstep::detail {

const std::byte* DeviceCopy::of(const Executor& executor, std::span<const std::byte> rows) {
  if (rows.empty() || (is_captured_ && !is_stale_)) return copy_.get();
  const bool captures = is_capturing(executor);
  if (is_stale_) {
    if (copy_ != nullptr && (captures || is_captured_)) retired_.push_back(std::move(copy_));
    is_captured_ = false;
    if (captures) {
      copy_ = device_launcher(executor).allocate_during_capture(label_, rows.size(), rows.data());
    } else {
      if (copy_ == nullptr) copy_ = allocate(executor, label_, rows.size());
      executor.upload(copy_.get(), rows.data(), rows.size());
    }
  }
  is_stale_ = false;
  is_captured_ = captures;
  return copy_.get();
}

void DeviceCopy::overwrite(const Executor& executor, std::size_t offset,
                           std::span<const std::byte> row) {
  if (is_captured_) {
    executor.upload(copy_.get() + offset, row.data(), row.size());
  } else {
    is_stale_ = true;
  }
}

}  // namespace fusedstep::detail
