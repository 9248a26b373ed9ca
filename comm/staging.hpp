#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep::detail {

/// Takes one channel's messages from a device through pinned memory, for a transport that runs on
/// the host.
class Staging {
 public:
  /// Waits for the device, once. Then `sends()` and `receives()` are for the transport to move.
  /// Those of a peer that is `direct` keep their addresses on the device.
  void begin(const Executor& executor, std::span<const Message> sends,
             std::span<const Message> receives, const std::vector<bool>& direct);
  std::span<const Message> sends() const { return sends_; }
  std::span<const Message> receives() const { return receives_; }

  /// Starts what was received on its way to the device, and does not wait.
  void end(const Executor& executor);

 private:
  struct Arrival {
    std::byte* to;
    const std::byte* from;
    std::int64_t bytes;
  };

  PinnedRoom room_;
  std::vector<Message> sends_, receives_;
  std::vector<Arrival> arrivals_;
};

}  // namespace fusedstep::detail
