#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <filesystem>

#include <fusedstep/comm/mpi/shared_rings.hpp>

namespace fusedstep::detail {
namespace {

constexpr std::int64_t shortest_ring = 4096;
/// A ring has at most this many bytes, since a longer one would not stay in the caches.
constexpr std::int64_t longest_ring = 1 << 20;

/// Returns the free bytes of /dev/shm. Touching a window that does not fit there raises SIGBUS.
std::int64_t shared_memory_left() {
  std::error_code unknown;
  const std::uintmax_t bytes = std::filesystem::space("/dev/shm", unknown).available;
  return unknown ? 0 : static_cast<std::int64_t>(std::min<std::uintmax_t>(bytes, INT64_MAX));
}

}  // namespace

SharedRings::SharedRings(MPI_Comm communicator, std::int64_t window_bytes) {
  int rank = 0;
  int ranks = 0;
  check(MPI_Comm_rank(communicator, &rank), "MPI_Comm_rank");
  check(MPI_Comm_size(communicator, &ranks), "MPI_Comm_size");
  link_of_.assign(ranks, -1);
  node_.create("MPI_Comm_split_type", [&](MPI_Comm* node) {
    return MPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, node);
  });
  int size = 0;
  check(MPI_Comm_size(node_.get(), &size), "MPI_Comm_size");
  if (size == 1) return;
  std::vector<int> members(size);
  check(MPI_Allgather(&rank, 1, MPI_INT, members.data(), 1, MPI_INT, node_.get()), "MPI_Allgather");

  // MPI's own segments grow as they are used, so three quarters are left for them.
  std::int64_t bytes = std::min(window_bytes, shared_memory_left() / 4 / size);
  check(MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_INT64_T, MPI_MIN, node_.get()), "MPI_Allreduce");
  const std::int64_t ring_bytes =
      std::min(bytes / (size - 1) - Ring::counters_bytes - Ring::line, longest_ring);
  lacks_memory_ = ring_bytes < shortest_ring;
  if (lacks_memory_) return;
  connect(static_cast<int>(std::ranges::find(members, rank) - members.begin()), members,
          static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(ring_bytes))));
}

void SharedRings::connect(int local_rank, const std::vector<int>& members, std::int64_t capacity) {
  const int size = static_cast<int>(members.size());
  const std::int64_t ring_bytes = Ring::counters_bytes + capacity;
  const std::int64_t bytes = (size - 1) * ring_bytes + Ring::line;
  void* own = nullptr;
  int made = 1;
  try {
    window_.create("MPI_Win_allocate_shared", [&](MPI_Win* window) {
      return MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, node_.get(), static_cast<void*>(&own),
                                     window);
    });
  } catch (const std::runtime_error&) {
    made = 0;  // A site may have chosen a one-sided component that has no shared windows.
  }
  check(MPI_Allreduce(MPI_IN_PLACE, &made, 1, MPI_INT, MPI_MIN, node_.get()), "MPI_Allreduce");
  lacks_memory_ = made == 0;
  if (lacks_memory_) {
    window_.abandon();
    return;
  }
  check(MPI_Win_set_errhandler(window_.get(), MPI_ERRORS_RETURN), "MPI_Win_set_errhandler");
  std::memset(own, 0, bytes);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  check(MPI_Barrier(node_.get()), "MPI_Barrier");

  // A ring lies in its reader's part of the window. The processes map the window at different
  // addresses, but with the same offset within a page, so they all align it to the same line.
  const auto ring_of = [&](int writer, int reader) {
    MPI_Aint length = 0;
    int unit = 0;
    std::byte* ring = nullptr;
    check(MPI_Win_shared_query(window_.get(), reader, &length, &unit, static_cast<void*>(&ring)),
          "MPI_Win_shared_query");
    ring += -reinterpret_cast<std::uintptr_t>(ring) % Ring::line +
            (writer < reader ? writer : writer - 1) * ring_bytes;
    return Ring{.memory = ring, .capacity = capacity};
  };
  longest_loan_ = Ring{.memory = nullptr, .capacity = capacity}.longest_loan();
  for (int distance = 1; distance < size; ++distance) {
    const int peer = (local_rank + distance) % size;
    link_of_[members[peer]] = static_cast<int>(links_.size());
    links_.push_back(
        {.out = {ring_of(local_rank, peer), open_}, .in = {ring_of(peer, local_rank), open_}});
  }
}

void SharedRings::post(const RingMessage& message, bool is_send) {
  if (message.rest.bytes == 0) return;
  Link& link = links_[link_of_[message.rest.peer]];
  if (is_send) {
    link.out.post(message);
  } else {
    link.in.post(message);
  }
}

void SharedRings::progress() {
  if (is_cancelled_) return;
  for (Link& link : links_) link.out.progress();
  for (Link& link : links_) link.in.progress();
}

void SharedRings::release(int channel) {
  for (Link& link : links_) link.in.release(channel);
}

void SharedRings::list_open(int channel, std::vector<int>& peers) const {
  for (const Link& link : links_) {
    link.out.list_open(channel, peers);
    link.in.list_open(channel, peers);
  }
}

void SharedRings::abandon() {
  window_.abandon();
  node_.abandon();
}

}  // namespace fusedstep::detail
