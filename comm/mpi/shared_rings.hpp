#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <fusedstep/comm/mpi/handles.hpp>
#include <fusedstep/comm/transport.hpp>

namespace fusedstep::detail {

/// A stream of bytes each way between every two ranks of a node, through rings in a shared window.
/// Messages pass in the order in which they were posted.
class SharedRings {
 public:
  /// Collective. Each rank takes up to `window_bytes`. `burst` is `MpiOptions::pipeline_chunk`.
  SharedRings(MPI_Comm communicator, std::int64_t window_bytes, std::int64_t burst);

  /// Whether this node has several ranks, but too little shared memory for them.
  bool lacks_room() const { return lacks_room_; }
  bool reaches(int peer) const { return link_of_[peer] >= 0; }
  /// Returns the number of ranks that the rings reach.
  int peers() const { return static_cast<int>(links_.size()); }

  void post(int channel, const Message& message, bool is_send);
  /// Copies what can be copied, and returns whether there was anything.
  bool pump();
  bool is_done(int channel) const { return open_[channel] == 0; }
  /// Adds the peers with which a channel has messages open.
  void list_open(int channel, std::vector<int>& peers) const;

  void let_go();

 private:
  struct Pending {
    int channel;
    Message rest;
    bool is_long;
    bool begun = false;
  };

  /// This rank's end of one ring.
  struct End {
    std::uint64_t* mine;    ///< The bytes that this end has passed, ever.
    std::uint64_t* theirs;  ///< The same for the other end.
    std::byte* bytes;
    std::uint64_t position = 0, limit = 0;  ///< How far it has got, and is known to be able to.
    std::vector<Pending> queue = {};
    std::size_t next = 0;
  };

  struct Link {
    End out, in;
  };

  void connect(int local_rank, const std::vector<int>& members);
  bool pump(End& end, bool is_send);
  /// Also passes a message that fits beside its header, of which nothing then remains.
  void pass_header(const End& end, Pending& pending, bool is_send) const;

  std::int64_t burst_;
  Communicator node_;
  Window window_;
  std::int64_t capacity_ = 0;  ///< Of a ring: a power of two.
  bool lacks_room_ = false;
  std::vector<int> link_of_;  ///< By rank, or -1.
  std::vector<Link> links_;
  std::array<std::int64_t, Transport::channels> open_{};
};

}  // namespace fusedstep::detail
