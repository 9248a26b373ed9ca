#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <fusedstep/comm/mpi/handles.hpp>
#include <fusedstep/comm/transport.hpp>

namespace fusedstep::detail {

/// Single-producer, single-consumer ring buffers in an MPI shared window, one for each direction
/// between every two ranks of a node. Messages pass through a ring in the order in which they were
/// posted, each behind a header of one cache line.
class SharedRings {
 public:
  /// Building the rings is collective. Each rank takes up to `window_bytes` of shared memory.
  /// `burst` is the most bytes that are copied before the other end is told, or 0 for the default.
  SharedRings(MPI_Comm communicator, std::int64_t window_bytes, std::int64_t burst);

  /// Returns whether this node has several ranks, but could not make a window for them.
  bool lacks_memory() const { return lacks_memory_; }
  bool reaches(int peer) const { return link_of_[peer] >= 0; }
  /// Returns the number of ranks that the rings reach.
  int peers() const { return static_cast<int>(links_.size()); }

  /// Queues a send or a receive, which `progress` carries out.
  void post(int channel, const Message& message, bool is_send);
  /// Copies as much as the rings allow without waiting, and returns whether any byte moved.
  bool progress();
  bool is_done(int channel) const { return open_[channel] == 0; }
  /// Appends the peers with which `channel` has unfinished messages.
  void list_open(int channel, std::vector<int>& peers) const;

  /// Leaks the window and its communicator, after a failure.
  void abandon();

 private:
  /// A message that has been posted and is not complete.
  struct Pending {
    int channel;
    Message rest;  ///< The part that has not been copied yet.
    bool is_long;
    bool begun = false;  ///< Whether the header has been written or read.
  };

  /// This rank's end of one ring.
  struct End {
    std::uint64_t* mine;    ///< The shared count of all bytes that this end has copied.
    std::uint64_t* theirs;  ///< The other end's count.
    std::byte* bytes;
    std::uint64_t position = 0;  ///< A private copy of `*mine`.
    std::uint64_t limit = 0;     ///< How far `position` may go before `*theirs` is read again.
    std::vector<Pending> queue = {};
    std::size_t next = 0;
  };

  struct Link {
    End out, in;
  };

  void connect(int local_rank, const std::vector<int>& members);
  bool progress(End& end, bool is_send);
  /// Writes a header, or reads and checks one. A message that fits in the header's cache line is
  /// copied with it.
  void transfer_header(const End& end, Pending& pending, bool is_send) const;

  std::int64_t burst_;
  Communicator node_;
  Window window_;
  std::int64_t capacity_ = 0;  ///< The bytes in a ring: a power of two.
  bool lacks_memory_ = false;
  std::vector<int> link_of_;  ///< For each rank, its index in `links_`, or -1.
  std::vector<Link> links_;
  std::array<std::int64_t, Transport::channels> open_{};
};

}  // namespace fusedstep::detail
