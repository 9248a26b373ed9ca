#pragma once

#include <cstddef>
#include <cstdint>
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

/// Bytes to send to another rank, or room for bytes from it.
struct Message {
  int peer;
  std::byte* data;
  std::int64_t bytes;
};

namespace detail {

class Exchange;

/// The collectives that have been started on a transport. They run one after another, in order.
struct CallQueue {
  Exchange* first = nullptr;
  Exchange* last = nullptr;
  std::string failure;            ///< Why no more can run, if so.
  std::uint32_t collectives = 0;  ///< How many have been built.
};

/// Pinned host memory that only grows.
class PinnedRoom {
 public:
  std::byte* reserve(const Executor& executor, std::size_t bytes);

 private:
  std::shared_ptr<std::byte> memory_;
  std::size_t bytes_ = 0;
};

}  // namespace detail

/// Moves bytes between the ranks of a job. It does no arithmetic that a result depends on.
/// A failure throws `std::runtime_error`.
class Transport {
 public:
  /// How many sets of messages can be in flight at once.
  static constexpr int channels = 16;

  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// Returns whether this rank reaches all others through shared memory, so that moving a message
  /// is work for its own cores and cannot overlap with computation. The default is false.
  virtual bool uses_shared_memory() const { return false; }

  /// Starts messages on an idle channel, after the kernels launched so far. Their bytes live where
  /// the executor runs. Between two ranks, the messages of a channel match in order. The
  /// collectives also start their channels in one order on all ranks, so a transport may be a
  /// stream.
  virtual void start(const Executor& executor, int channel, std::span<const Message> sends,
                     std::span<const Message> receives) = 0;
  /// Moves messages along without waiting, and returns whether `finish` would return at once, as it
  /// always does if it only orders a stream.
  virtual bool ready(int /*channel*/) { return true; }
  /// Ends a channel's messages: later kernels see what was received, and may reuse what was sent.
  virtual void finish(const Executor& executor, int channel) = 0;

  /// Gives every rank all ranks' `bytes` bytes of host memory, in rank order. Blocks.
  virtual void all_gather(const void* mine, void* all, int bytes) = 0;

  /// The baseline: sums `mine` over the ranks with the communication library's own all-reduce, in
  /// an order of its choosing. Both are f32 or f64, of one size, in host memory, and are one tensor
  /// either on all ranks or on none. Blocks.
  virtual void native_sum(const Tensor& mine, const Tensor& result) = 0;
  /// The same in an executor's memory, in order with its kernels. Unless a transport knows better,
  /// a device's values go through pinned host memory.
  virtual void native_sum_on(const Executor& executor, const Tensor& mine, const Tensor& result);

  /// The address of an `MPI_Comm` of these ranks, for libraries that need one. Null if there is
  /// none.
  virtual const void* mpi_communicator() const { return nullptr; }

 private:
  friend class detail::Exchange;
  detail::CallQueue calls_;
  detail::PinnedRoom native_room_;
};

/// The transport of a job that is one process. It needs no MPI.
std::shared_ptr<Transport> single_process_transport();

namespace detail {

void require_valid_timeout(double seconds);
void require_valid_pipeline_chunk(std::int64_t bytes);

/// The messages that give all ranks each one's part of `all`, which has `bytes` for each.
void list_all_to_all(const Transport& transport, std::byte* all, std::int64_t bytes,
                     std::vector<Message>& sends, std::vector<Message>& receives);

/// Every rank's text, in rank order.
std::vector<std::string> gather_text(Transport& transport, std::string_view mine);

struct RankText {
  int rank;
  std::string text;

  /// What a message starts with, if it is not rank 0's.
  std::string where() const { return rank == 0 ? "" : "rank " + std::to_string(rank) + ": "; }
};

/// That of the first rank whose text is not empty.
std::optional<RankText> first_text(Transport& transport, std::string_view mine);

/// If the ranks' texts differ, all refuse, and say that they disagree on `name`.
void require_same_text(Transport& transport, const std::string& name, const std::string& mine);

/// Where the ranks' lists first differ, or their length if they do not. If the lengths differ, all
/// refuse, and say that they disagree on `name`.
std::size_t first_difference(Transport& transport, const std::string& name,
                             std::span<const std::int64_t> mine);

template <class Value>
std::vector<Value> gather(Transport& transport, const Value& mine) {
  std::vector<Value> all(transport.size());
  transport.all_gather(&mine, all.data(), sizeof(Value));
  return all;
}

}  // namespace detail
}  // namespace fusedstep
