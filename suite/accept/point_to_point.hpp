#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace fusedstep::suite {

/// Point-to-point MPI messages between the ranks of the job. Unlike a `Transport`, it has no
/// collective call and no wait that cannot be cancelled, so it keeps working after a rank is lost.
class PointToPoint {
 public:
  struct Message {
    int from;
    std::string text;
  };
  /// A buffer with shared ownership, since MPI may still access it after an abandoned exchange.
  using SharedBuffer = std::shared_ptr<std::vector<std::uint64_t>>;

  /// Throws in a build without MPI.
  PointToPoint();
  ~PointToPoint();
  PointToPoint(const PointToPoint&) = delete;
  PointToPoint& operator=(const PointToPoint&) = delete;

  int rank() const { return rank_; }
  /// Starts to send a message, and returns at once. A message that cannot be sent is dropped.
  void send(int to, std::string text);
  /// Makes progress on all transfers, and returns whether a message has arrived.
  bool has_message();
  /// Returns the oldest message that has arrived, if there is one.
  std::optional<Message> try_receive();

  /// Sends `out` to `peer` and receives `in` from it, like MPI_Sendrecv with `step` as the tag.
  /// Returns false if MPI fails or `should_stop` returns true first. The buffers are then kept
  /// alive until the process ends, and `step` must not be used again.
  bool send_receive(int peer, int step, const SharedBuffer& out, const SharedBuffer& in,
                    const std::function<bool()>& should_stop);

 private:
  struct State;
  std::unique_ptr<State> state_;
  int rank_ = 0;
};

}  // namespace fusedstep::suite
