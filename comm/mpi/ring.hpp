#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <fusedstep/comm/transport.hpp>

// The two ends of a single-producer, single-consumer ring buffer in shared memory. Messages pass
// through it in the order in which they were posted, each behind a header of one cache line.
// Positions count all bytes that have ever passed, so they only grow.
namespace fusedstep::detail {

/// The shared memory of one ring, which starts as zeros.
struct Ring {
  static constexpr std::int64_t line = 64;
  /// The two counters precede the bytes, and lie far enough apart to avoid false sharing.
  static constexpr std::int64_t counters_bytes = 4 * line;

  std::byte* memory;      ///< This is aligned to a cache line.
  std::int64_t capacity;  ///< The bytes behind the counters: a power of two, at least 4,096.

  /// Returns the position up to which the writer has written.
  std::int64_t& written() const { return *reinterpret_cast<std::int64_t*>(memory); }
  /// Returns the position before which the reader needs nothing any more.
  std::int64_t& freed() const {
    return *reinterpret_cast<std::int64_t*>(memory + counters_bytes / 2);
  }
  std::byte* at(std::int64_t position) const {
    return memory + counters_bytes + (position & (capacity - 1));
  }
  /// Returns whether a message of this length can be read in place. Such a message never wraps
  /// around the ring's end.
  bool can_lend(std::int64_t bytes) const { return bytes >= 8 * line && bytes <= longest_loan(); }
  std::int64_t longest_loan() const { return capacity / 4; }
};

/// The number of messages of each channel that have been posted and are not complete.
using OpenMessages = std::array<std::int64_t, Transport::channels>;

/// A message that has been posted to one end of a ring.
struct RingMessage {
  int channel;
  Message rest;  ///< The part that has not been copied yet.
  /// The most bytes that are copied before the other end is told, so that it can start on them.
  std::int64_t burst;
  /// Whether a writer uses non-temporal stores.
  bool streaming_stores = false;
  /// If a reader is given this, it may leave the bytes in the ring, and store their address here.
  const std::byte** location = nullptr;
  bool begun = false;  ///< Whether the header has been written or read.
};

/// What the two ends have in common: a position, and a queue of messages.
class RingEnd {
 public:
  /// Queues a message that is not empty, which `progress` then moves.
  void post(const RingMessage& message);
  /// Appends the peer once for each unfinished message of `channel`.
  void list_open(int channel, std::vector<int>& peers) const;

 protected:
  /// `open` must outlive this end.
  RingEnd(const Ring& ring, OpenMessages& open);

  /// Returns the oldest unfinished message, or null.
  RingMessage* oldest() { return next_ < queue_.size() ? &queue_[next_] : nullptr; }
  /// Moves past the header of the oldest message, to where its bytes start.
  void pass_header(RingMessage& message);
  /// Returns how many bytes of a message can be copied at once without going past `limit`.
  std::int64_t next_burst(const RingMessage& message, std::int64_t limit) const;
  /// Moves past `bytes` bytes of the oldest message, and completes it if they were its last.
  void pass_bytes(RingMessage& message, std::int64_t bytes);

  Ring ring_;
  std::int64_t position_ = 0;

 private:
  OpenMessages* open_;
  std::vector<RingMessage> queue_;
  std::size_t next_ = 0;
};

class RingWriter : public RingEnd {
 public:
  RingWriter(const Ring& ring, OpenMessages& open) : RingEnd(ring, open) {}

  /// Returns whether this processor has the non-temporal stores that a message may ask for.
  static bool can_stream();

  /// Writes as much as fits without waiting.
  void progress();

 private:
  /// Returns whether a line can be written. It reads the reader's counter only if it must.
  bool has_room();

  std::int64_t limit_ = 0;  ///< How far the position may go, by the last look at that counter.
};

/// The reader copies a message to its buffer, or lends it: the bytes then stay in the ring, where
/// the caller reads them until it calls `release`. If loans fill the ring while another message is
/// due, the oldest is copied to its buffer after all, so loans can never cause a deadlock.
class RingReader : public RingEnd {
 public:
  RingReader(const Ring& ring, OpenMessages& open);

  /// Reads what has arrived, without waiting.
  /// @throws std::runtime_error If the writer has sent another message than the one that is due.
  void progress();
  /// Ends the loans of a channel.
  void release(int channel);

 private:
  struct Loan {
    RingMessage message;
    std::int64_t position;
  };

  /// Returns whether `bytes` bytes have arrived. It reads the writer's counter only if it must.
  bool has_arrived(std::int64_t bytes);
  void read_header(RingMessage& message);
  /// Copies the oldest loan to its buffer if the writer cannot go on without its space.
  void recall_loan_if_full();
  /// Tells the writer which bytes it may overwrite.
  void publish() const;

  std::int64_t limit_ = 0;  ///< How far the writer had come, by the last look at its counter.
  std::vector<Loan> loans_;
};

}  // namespace fusedstep::detail
