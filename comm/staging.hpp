#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep::detail {

/// Stages one channel's device messages through pinned host memory, for a transport that cannot
/// read device memory.
class Staging {
 public:
  /// Copies the sends to the host and waits for the device, once. The transport then moves
  /// `sends()` and `receives()`. Messages of a peer for which `direct` is set are not staged, and
  /// keep their device addresses.
  void begin(const Executor& executor, std::span<const Message> sends,
             std::span<const Message> receives, const std::vector<bool>& direct);
  std::span<const Message> sends() const { return sends_; }
  std::span<const Message> receives() const { return receives_; }

  /// Enqueues the copies of the received bytes to the device, and does not wait.
  void end(const Executor& executor);

 private:
  struct Arrival {
    std::byte* to;
    const std::byte* from;
    std::int64_t bytes;
  };

  /// Returns at least `bytes` bytes of pinned memory. The buffer only grows.
  std::byte* reserve(const Executor& executor, std::size_t bytes);

  std::shared_ptr<std::byte> buffer_;
  std::size_t capacity_ = 0;
  std::vector<Message> sends_, receives_;
  std::vector<Arrival> arrivals_;
};

}  // namespace fusedstep::detail
