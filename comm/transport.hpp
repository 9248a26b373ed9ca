#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep {

/// The seconds for which a transport waits for other ranks, unless it is told otherwise.
inline constexpr double default_timeout = 600;

/// One point-to-point send or receive.
struct Message {
  int peer;            ///< The rank to send to, or to receive from.
  std::byte* data;     ///< The bytes to send, or the buffer to receive into.
  std::int64_t bytes;  ///< The length, which is the same at both ends and may be 0.
};

/// One of the ways in which a transport can move messages between the ranks of a node.
struct MessagePath {
  /// Whether the bytes go through a shared window. Otherwise they are messages of MPI.
  bool window = false;
  /// Whether the sender writes to the window with streaming (non-temporal) stores.
  bool streaming_stores = false;
  /// The length of the chunks in which a message moves, or 0 for the transport's default.
  std::int64_t chunk = 0;
  /// The length of the longest message that can be lent on this path.
  std::int64_t longest_loan = 0;

  bool operator==(const MessagePath&) const = default;
};

/// Says how `Transport::start_with` may deliver a set of messages.
struct Delivery {
  /// One of the transport's `paths()`, which is the same at both ends but for `streaming_stores`.
  MessagePath path;
  /// This is empty, or has an entry for each receive, which starts as that receive's buffer. The
  /// transport may lend the bytes in place of copying them: it then stores their address here. An
  /// entry may change in any call of the transport, until the channel is released.
  std::span<const std::byte*> locations = {};
};

namespace detail {

class Exchange;

/// The collectives that have been started on a transport. They run one after another, in order.
struct CallQueue {
  Exchange* first = nullptr;
  Exchange* last = nullptr;
  std::string failure;            ///< The error that has stopped the queue, or empty.
  std::uint32_t collectives = 0;  ///< How many collectives have been built on the transport.
  /// The position of the fastest schedule, for each kind of call that has been timed.
  std::map<std::string, std::size_t> fastest_schedules;
};

}  // namespace detail

/// Moves bytes between the ranks of a job. No result depends on arithmetic done by a transport, so
/// every transport gives the same bits.
///
/// A new transport implements `rank`, `size`, `start`, `finish` and `all_gather`; the other
/// functions have defaults. Each function reports a failure by throwing `std::runtime_error`.
class Transport {
 public:
  /// The number of channels. A channel holds one set of messages in flight, like an MPI tag.
  static constexpr int channels = 16;

  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  /// @return This process's rank, from 0 to `size() - 1`.
  virtual int rank() const = 0;

  /// @return The number of ranks.
  virtual int size() const = 0;

  /// Starts a set of messages, ordered after the kernels launched so far. Between two ranks, the
  /// messages of a channel match in the order given. The collectives also start their channels in
  /// the same order on all ranks, so an implementation may put everything on one stream.
  /// @param executor The executor in whose memory the messages lie.
  /// @param channel A channel from 0 to `channels - 1` that has no messages in flight.
  /// @param sends The messages to send. Their bytes stay unchanged until `finish`.
  /// @param receives The messages to receive. Their buffers stay valid until `finish`.
  virtual void start(const Executor& executor, int channel, std::span<const Message> sends,
                     std::span<const Message> receives) = 0;

  /// @return The paths among which a collective chooses by timing them. The first is the one that
  ///   `start` takes, and the list is the same on all ranks. By default it is empty.
  virtual std::vector<MessagePath> paths() const { return {}; }

  /// Does what `start` does, on a given path, and may lend what it receives. By default it just
  /// calls `start`.
  /// @param executor, channel, sends, receives As for `start`.
  /// @param delivery The path, and where to note the address of each message that is lent.
  virtual void start_with(const Executor& executor, int channel, std::span<const Message> sends,
                          std::span<const Message> receives,
                          [[maybe_unused]] const Delivery& delivery) {
    start(executor, channel, sends, receives);
  }

  /// Takes back the bytes that were lent. By default it does nothing.
  /// @param channel A channel that was started with `Delivery::locations`, and has been finished.
  virtual void release([[maybe_unused]] int channel) {}

  /// Stops the messages in flight as far as it can, since their buffers may be about to be freed.
  /// Only `all_gather` is called afterwards. By default it does nothing.
  virtual void cancel() noexcept {}

  /// Makes progress on messages without blocking, like `MPI_Test`.
  /// @param channel A channel that has been started and not yet finished.
  /// @return Whether `finish` would return at once. The default is always true, which suits a
  ///   transport whose `finish` only orders a stream.
  virtual bool ready([[maybe_unused]] int channel) { return true; }

  /// Completes a channel's messages, like `MPI_Waitall`. Kernels launched afterwards see the bytes
  /// that were received, and may overwrite those that were sent.
  /// @param executor The executor that was given to `start`.
  /// @param channel A channel that has been started.
  virtual void finish(const Executor& executor, int channel) = 0;

  /// Gathers a few bytes of host memory from every rank on every rank, like `MPI_Allgather`. The
  /// call is collective and blocks.
  /// @param mine This rank's `bytes` bytes.
  /// @param all Receives `size() * bytes` bytes, in rank order.
  /// @param bytes The length of one rank's part, which is the same on all ranks and may be 0.
  virtual void all_gather(const void* mine, void* all, int bytes) = 0;

  /// @return Whether this rank reaches all others through shared memory, so that moving a message
  ///   is work for its own cores and cannot overlap with computation. The default is false.
  virtual bool uses_shared_memory() const { return false; }

  /// @return Whether `start` and `finish` only enqueue a GPU's messages on its stream, so that a
  ///   CUDA graph can replay them. By default that holds only for one rank, which has no messages.
  virtual bool can_be_captured() const { return size() == 1; }

  /// @return The address of an `MPI_Comm` of these ranks, for a library that needs one, such as
  ///   parallel HDF5. The default is null, for a transport without MPI.
  virtual const void* mpi_communicator() const { return nullptr; }

  /// An optional hook for benchmarks, which no collective calls. It sums with the communication
  /// library's own all-reduce, where `mpi_communicator` cannot reach that. Of the built-in
  /// transports only NCCL's has it, and enqueues `ncclAllReduce` on its stream.
  /// @param mine This rank's floating-point values, in the memory that the transport serves.
  /// @param result Receives the sum. It has the type and size of `mine`, and may be `mine`.
  /// @throws std::logic_error By default.
  virtual void native_sum(const Tensor& mine, const Tensor& result);

 private:
  friend class detail::Exchange;
  detail::CallQueue calls_;
};

/// @return The transport of a job that is one process. It needs no MPI.
std::shared_ptr<Transport> single_process_transport();

namespace detail {

void require_valid_timeout(double seconds);
void require_valid_pipeline_chunk(std::int64_t bytes);

/// Appends the messages of an in-place all-gather. `all` has a part of `bytes` bytes for each rank.
void list_all_to_all(const Transport& transport, std::byte* all, std::int64_t bytes,
                     std::vector<Message>& sends, std::vector<Message>& receives);

// The functions below are collective.

/// Returns every rank's text, in rank order.
std::vector<std::string> gather_text(Transport& transport, std::string_view mine);

/// A text, and the rank that it came from.
struct RankText {
  int rank;
  std::string text;

  /// Returns a prefix for the text, such as "rank 3: ". Rank 0 has none.
  std::string where() const { return rank == 0 ? "" : "rank " + std::to_string(rank) + ": "; }
};

/// Returns the text of the lowest rank whose text is not empty, if there is one.
std::optional<RankText> first_text(Transport& transport, std::string_view mine);

/// Throws `std::invalid_argument` on all ranks if their texts differ. The error says that they
/// disagree on `name`.
void require_same_text(Transport& transport, const std::string& name, const std::string& mine);

/// Returns the first index at which the ranks' lists differ, or their length if they are equal.
/// Lists of different lengths are refused as in `require_same_text`.
std::size_t first_difference(Transport& transport, const std::string& name,
                             std::span<const std::int64_t> mine);

/// Returns every rank's value, in rank order. The values travel as bytes.
template <class Value>
std::vector<Value> gather(Transport& transport, const Value& mine) {
  std::vector<Value> all(transport.size());
  transport.all_gather(&mine, all.data(), sizeof(Value));
  return all;
}

}  // namespace detail
}  // namespace fusedstep
