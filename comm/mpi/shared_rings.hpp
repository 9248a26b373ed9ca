#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/comm/mpi/handles.hpp>
#include <fusedstep/comm/mpi/ring.hpp>

namespace fusedstep::detail {

/// The ring buffers in an MPI shared window, one for each direction between every two ranks of a
/// node.
class SharedRings {
 public:
  /// Building the rings is collective. Each rank takes up to `window_bytes` of shared memory.
  SharedRings(MPI_Comm communicator, std::int64_t window_bytes);
  SharedRings(const SharedRings&) = delete;
  SharedRings& operator=(const SharedRings&) = delete;

  /// Returns whether this node has several ranks, but could not make a window for them.
  bool lacks_memory() const { return lacks_memory_; }
  bool reaches(int peer) const { return link_of_[peer] >= 0; }
  /// Returns the number of ranks that the rings reach.
  int peers() const { return static_cast<int>(links_.size()); }
  /// Returns the length of the longest message that a ring lends, or 0 if there is no ring.
  std::int64_t longest_loan() const { return longest_loan_; }

  /// Queues a send or a receive, which `progress` carries out.
  void post(const RingMessage& message, bool is_send);
  /// Moves as much as the rings allow without waiting.
  void progress();
  bool is_done(int channel) const { return open_[channel] == 0; }
  /// Ends the loans of the messages that `channel` has received.
  void release(int channel);
  /// Appends the peers with which `channel` has unfinished messages.
  void list_open(int channel, std::vector<int>& peers) const;

  /// Stops all messages for good, so that their buffers are not touched again.
  void cancel() { is_cancelled_ = true; }
  /// Leaks the window and its communicator, after a failure.
  void abandon();

 private:
  struct Link {
    RingWriter out;
    RingReader in;
  };

  void connect(int local_rank, const std::vector<int>& members, std::int64_t capacity);

  Communicator node_;
  Window window_;
  bool lacks_memory_ = false, is_cancelled_ = false;
  std::int64_t longest_loan_ = 0;
  std::vector<int> link_of_;  ///< For each rank, its index in `links_`, or -1.
  std::vector<Link> links_;
  OpenMessages open_{};
};

}  // namespace fusedstep::detail
