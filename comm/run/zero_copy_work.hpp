#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <fusedstep/comm/run/stage_work.hpp>

namespace fusedstep::detail {

/// The receives of one channel, and where the transport has left the bytes of each.
struct Receives {
  std::vector<Message> messages;
  /// An entry is its message's own buffer, or memory that the transport has lent.
  std::vector<const std::byte*> locations;
};

/// Does the work of `StageWork` for uncompressed values on a CPU, without first copying them to the
/// buffer. Messages leave straight from the caller's tensors, a sum reads this rank's values there
/// and the others' wherever they have arrived, and finished values are received into the results.
///
/// The messages are the same as with `StageWork`, so each rank decides in each call which of the
/// two it uses.
class ZeroCopyWork {
 public:
  /// The plan, the work and the clock must outlive it.
  ZeroCopyWork(Executor executor, const ExchangePlan& plan, StageWork& work, StageClock& clock);

  /// Prepares a call, and returns whether it can do it. It cannot if the plan packs several tensors
  /// into a message, if a tensor is absent or has to be converted, or if the operands forbid it.
  bool begin(const Operands& operands);
  /// Points the messages that follow a stage at the caller's tensors, where they belong there.
  void redirect(Stage stage, const Transfers& transfers, std::span<Message> sends,
                std::span<Message> receives) const;
  /// Does what is left of a bucket's first stage, while its messages travel and its sources are in
  /// the caches: the guard's check of a sum, or the copy of this rank's own values to the results.
  void read_sources(const Bucket& bucket);
  /// Runs a later stage on a bucket, given the messages that followed the stage before.
  void run(Stage stage, const Bucket& bucket, const Receives& arrived);

 private:
  /// Adds all senders' values of the shards that this rank sums. An all-reduce of two rounds keeps
  /// the sums in the buffer, to be sent on, and otherwise they are the results.
  void add_senders(const Bucket& bucket, const Receives& arrived, bool keeps_in_buffer);
  /// Copies the finished values that the transport has only lent to the results.
  void copy_lent(const Receives& arrived, bool non_temporal) const;
  void copy(const void* from, void* to, std::int64_t count, bool non_temporal) const;

  std::byte* source_of(const TensorPart& part, int local_sender = 0) const;
  std::byte* result_of(const TensorPart& part) const;
  /// Returns where a part of this rank's own shard lies in the buffer, once it has been summed.
  std::byte* sum_of(const Bucket& bucket, const TensorPart& part) const;

  Executor executor_;
  const ExchangePlan& plan_;
  const Routes& routes_;
  StageWork& work_;
  StageClock& clock_;
  DataType type_;
  std::int64_t value_bytes_;
  bool is_root_;  ///< Whether this rank is the root of a broadcast.
  Operands operands_;
  std::vector<const void*> terms_;  ///< The address of each sender's values, for one sum.
};

}  // namespace fusedstep::detail
