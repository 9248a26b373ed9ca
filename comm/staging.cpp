#include <utility>

#include <fusedstep/comm/staging.hpp>
#include <fusedstep/kernels/core/device.hpp>

namespace fusedstep::detail {

void Staging::begin(const Executor& executor, std::span<const Message> sends,
                    std::span<const Message> receives, const std::vector<bool>& direct) {
  const auto is_staged = [&](const Message& message) {
    return std::cmp_greater_equal(static_cast<unsigned>(message.peer), direct.size()) ||
           !direct[message.peer];
  };
  // A rank often sends the same bytes to all peers. They are staged only once.
  const auto repeats = [&](std::size_t i) {
    return i > 0 && is_staged(sends[i - 1]) && sends[i].data == sends[i - 1].data &&
           sends[i].bytes == sends[i - 1].bytes;
  };
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < sends.size(); ++i)
    bytes += is_staged(sends[i]) && !repeats(i) ? sends[i].bytes : 0;
  for (const Message& message : receives) bytes += is_staged(message) ? message.bytes : 0;
  std::byte* next = reserve(executor, bytes);

  sends_.assign(sends.begin(), sends.end());
  for (std::size_t i = 0; i < sends.size(); ++i) {
    if (!is_staged(sends[i])) continue;
    sends_[i].data = repeats(i) ? sends_[i - 1].data : std::exchange(next, next + sends[i].bytes);
    if (!repeats(i)) copy_in_order(executor, sends_[i].data, sends[i].data, sends[i].bytes);
  }
  receives_.assign(receives.begin(), receives.end());
  arrivals_.clear();
  for (Message& message : receives_) {
    if (!is_staged(message)) continue;
    arrivals_.push_back({message.data, next, message.bytes});
    message.data = std::exchange(next, next + message.bytes);
  }
  // The fence also completes the copies out of the buffer that the last `end` enqueued.
  if (!sends.empty() || !receives.empty()) executor.fence();
}

void Staging::end(const Executor& executor) {
  for (const Arrival& arrival : arrivals_)
    copy_in_order(executor, arrival.to, arrival.from, arrival.bytes);
  arrivals_.clear();
}

std::byte* Staging::reserve(const Executor& executor, std::size_t bytes) {
  if (bytes > capacity_) {
    capacity_ = 0;
    buffer_.reset();
    buffer_ = allocate_pinned(executor, bytes);
    capacity_ = bytes;
  }
  return buffer_.get();
}

}  // namespace fusedstep::detail
