#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <filesystem>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include <fusedstep/comm/mpi/shared_rings.hpp>

namespace fusedstep::detail {
namespace {

constexpr std::int64_t line = 64;
/// A ring's two counters precede its bytes, and lie this far apart to avoid false sharing.
constexpr std::int64_t counter_stride = 2 * line;
constexpr std::int64_t shortest_ring = 4096;
/// A ring has at most this many bytes, since a longer one would not stay in the caches.
constexpr std::int64_t longest_ring = 1 << 20;
/// By default, the other end is told after this many bytes, so that it can start on them while more
/// are copied.
constexpr std::int64_t default_burst = 32 << 10;
/// A message of at least this many bytes is written with non-temporal stores.
constexpr std::int64_t long_message = 192 << 10;

static_assert(std::atomic_ref<std::uint64_t>::is_always_lock_free);

/// A header precedes each message, so that ranks that are out of step get an error and not wrong
/// bytes.
struct Header {
  std::int64_t channel, bytes;
};

/// A message of up to this many bytes lies in the cache line of its header, which saves the reader
/// a cache miss.
constexpr std::int64_t longest_inline = line - sizeof(Header);

/// Copies bytes to `ring`, which is aligned to a cache line. A long message is written with
/// non-temporal stores, since taking each line back from the reader's cache is slow between the
/// dies of a processor.
void write_to_ring(std::byte* ring, const std::byte* from, std::int64_t bytes,
                   [[maybe_unused]] bool is_long) {
  std::int64_t done = 0;
#if defined(__x86_64__)
  if (is_long) {
    for (; done < bytes / line * line; done += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(ring + done),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
    }
    _mm_sfence();
  }
#endif
  std::memcpy(ring + done, from + done, bytes - done);
}

/// Returns the free bytes of /dev/shm. Touching a window that does not fit there raises SIGBUS.
std::int64_t shared_memory_left() {
  std::error_code unknown;
  const std::uintmax_t bytes = std::filesystem::space("/dev/shm", unknown).available;
  return unknown ? 0 : static_cast<std::int64_t>(std::min<std::uintmax_t>(bytes, INT64_MAX));
}

}  // namespace

SharedRings::SharedRings(MPI_Comm communicator, std::int64_t window_bytes, std::int64_t burst)
    : burst_(burst > 0 ? burst : default_burst) {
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
      std::min(bytes / (size - 1) - 2 * counter_stride - line, longest_ring);
  lacks_memory_ = ring_bytes < shortest_ring;
  if (lacks_memory_) return;
  capacity_ = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(ring_bytes)));
  connect(static_cast<int>(std::ranges::find(members, rank) - members.begin()), members);
}

void SharedRings::connect(int local_rank, const std::vector<int>& members) {
  const int size = static_cast<int>(members.size());
  const std::int64_t ring_bytes = 2 * counter_stride + capacity_;
  const std::int64_t bytes = (size - 1) * ring_bytes + line;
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
  const auto end_of = [&](int writer, int reader) {
    MPI_Aint length = 0;
    int unit = 0;
    std::byte* ring = nullptr;
    check(MPI_Win_shared_query(window_.get(), reader, &length, &unit, static_cast<void*>(&ring)),
          "MPI_Win_shared_query");
    ring += -reinterpret_cast<std::uintptr_t>(ring) % line +
            (writer < reader ? writer : writer - 1) * ring_bytes;
    End end{.mine = reinterpret_cast<std::uint64_t*>(ring),
            .theirs = reinterpret_cast<std::uint64_t*>(ring + counter_stride),
            .bytes = ring + 2 * counter_stride};
    if (reader == local_rank) std::swap(end.mine, end.theirs);
    end.queue.reserve(std::size_t{4} * Transport::channels);
    return end;
  };
  for (int distance = 1; distance < size; ++distance) {
    const int peer = (local_rank + distance) % size;
    link_of_[members[peer]] = static_cast<int>(links_.size());
    links_.push_back({.out = end_of(local_rank, peer), .in = end_of(peer, local_rank)});
  }
}

void SharedRings::post(int channel, const Message& message, bool is_send) {
  if (message.bytes == 0) return;
  Link& link = links_[link_of_[message.peer]];
  End& end = is_send ? link.out : link.in;
  if (2 * end.next >= end.queue.size()) {
    end.queue.erase(end.queue.begin(), end.queue.begin() + static_cast<std::ptrdiff_t>(end.next));
    end.next = 0;
  }
  end.queue.push_back(
      {.channel = channel, .rest = message, .is_long = message.bytes >= long_message});
  ++open_[channel];
}

bool SharedRings::progress() {
  bool moved = false;
  for (Link& link : links_) moved = progress(link.out, true) || moved;
  for (Link& link : links_) moved = progress(link.in, false) || moved;
  return moved;
}

bool SharedRings::progress(End& end, bool is_send) {
  const std::uint64_t before = end.position;
  while (end.next < end.queue.size()) {
    if (end.position == end.limit) {
      end.limit =
          std::atomic_ref(*end.theirs).load(std::memory_order_acquire) + (is_send ? capacity_ : 0);
      if (end.position == end.limit) break;
    }
    Pending& pending = end.queue[end.next];
    if (!pending.begun) {
      transfer_header(end, pending, is_send);
      pending.begun = true;
      end.position += line;
    }
    Message& rest = pending.rest;
    const auto at = static_cast<std::int64_t>(end.position & (capacity_ - 1));
    const std::int64_t bytes = std::min(
        {rest.bytes, static_cast<std::int64_t>(end.limit - end.position), capacity_ - at, burst_});
    if (is_send) {
      write_to_ring(end.bytes + at, rest.data, bytes, pending.is_long);
    } else {
      std::memcpy(rest.data, end.bytes + at, bytes);
    }
    rest = {rest.peer, rest.data + bytes, rest.bytes - bytes};
    end.position += (bytes + line - 1) / line * line;
    std::atomic_ref(*end.mine).store(end.position, std::memory_order_release);
    if (rest.bytes == 0) --open_[end.queue[end.next++].channel];
  }
  return end.position != before;
}

void SharedRings::transfer_header(const End& end, Pending& pending, bool is_send) const {
  std::byte* const place = end.bytes + (end.position & (capacity_ - 1));
  Header header{pending.channel, pending.rest.bytes};
  std::memcpy(is_send ? static_cast<void*>(place) : &header,
              is_send ? static_cast<void*>(&header) : place, sizeof(header));
  if (header.channel != pending.channel || header.bytes != pending.rest.bytes) {
    throw std::runtime_error(concat("rank ", pending.rest.peer, " is in another call: it sent ",
                                    header.bytes, " bytes on channel ", header.channel, ", where ",
                                    pending.rest.bytes, " on channel ", pending.channel,
                                    " were due"));
  }
  if (pending.rest.bytes > longest_inline) return;
  std::byte* const shared = place + sizeof(header);
  std::memcpy(is_send ? shared : pending.rest.data, is_send ? pending.rest.data : shared,
              pending.rest.bytes);
  pending.rest.bytes = 0;
}

void SharedRings::list_open(int channel, std::vector<int>& peers) const {
  for (const Link& link : links_) {
    for (const End* end : {&link.out, &link.in}) {
      for (std::size_t i = end->next; i < end->queue.size(); ++i) {
        if (end->queue[i].channel == channel) peers.push_back(end->queue[i].rest.peer);
      }
    }
  }
}

void SharedRings::abandon() {
  window_.abandon();
  node_.abandon();
}

}  // namespace fusedstep::detail
