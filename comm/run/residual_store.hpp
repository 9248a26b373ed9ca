#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <fusedstep/comm/plan/exchange_plan.hpp>
#include <fusedstep/comm/residuals.hpp>
#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/core/verdict.hpp>

namespace fusedstep::detail {

/// Holds one rank's residuals for error feedback: an array for each local sender, and one for the
/// rank as an owner. Each array has the pieces that the rank encodes, in the order in which it
/// encodes them. The plan must outlive the store.
class ResidualStore {
 public:
  ResidualStore(const Executor& executor, const ExchangePlan& plan);

  /// Returns the residual of a local sender, which is empty if no residuals are kept.
  Tensor of_sender(int local) const;
  /// Returns the residual of the sums that this rank encodes.
  Tensor of_owner() const;
  /// Returns the bytes from one local sender's residual to the next.
  std::int64_t stride() const { return stride_; }

  // `Collective` documents these four.
  std::vector<LiveResiduals> list() const;
  Residuals save() const;
  void load(std::span<const Residuals> saved);
  void rescale(const ScaleFactor& factor);

  /// Allocates the memory of `back_up`, if it has not yet. On a host, its pages stay untouched
  /// until they are used.
  void reserve_backup();
  /// Copies the residuals. The copy is valid until `drop_backup`, or until the residuals are
  /// changed by anything but a call.
  void back_up();
  bool has_backup() const { return has_backup_; }
  void drop_backup() { has_backup_ = false; }
  /// Restores the copy. If `only_if` has a word, that happens only if the flag is set.
  void restore(const OverflowFlag& only_if);

  /// Returns whether each residual is known to be at most the rounding error of a value that was
  /// sent, which lets the guard bound the sums. Scaling up, loading and restoring end that
  /// knowledge.
  bool are_rounding_errors() const { return are_rounding_errors_; }
  /// Records that a call has replaced every residual by a rounding error.
  void note_all_rewritten() { are_rounding_errors_ = true; }

  /// Returns the number of calls that were not skipped. This waits for the device.
  std::uint64_t calls() const;
  void set_calls(std::uint64_t calls);
  /// The host counts each call that it launches. If the guard then skips a call on the device, a
  /// kernel counts it in `skipped_calls`, and `calls` is the difference, modulo 2^64.
  ///
  /// A graph keeps the host's count with which it was captured. From the first capture on, that
  /// count therefore stands still, and each call subtracts 1 from `skipped_calls` instead.
  void count_call(bool is_captured);
  /// Takes the last call out of the count, unless the guard has done so and set `skipped`.
  void uncount_call(const OverflowFlag& skipped);
  bool was_captured() const { return was_captured_; }
  std::uint64_t counted_calls() const { return counted_calls_; }
  std::uint64_t* skipped_calls() const { return skipped_calls_.as<std::uint64_t>(); }

 private:
  /// Consecutive residuals of one sender and tensor, in the executor's memory.
  struct Segment {
    int sender;
    std::int64_t tensor, offset, bytes;
    std::byte* data;
  };

  /// Returns the residuals of all senders as one array, and those of the owner as another.
  std::array<Tensor, 2> flat() const;
  /// Lists all residuals, without the padding and the tensors that are not compressed.
  std::vector<Segment> segments() const;
  /// Returns `segments()` with each tensor's index and offset in its whole parameter.
  std::vector<Segment> segments_by_parameter() const;
  /// Returns the owners whose shards this rank encodes for `sender`, which may be
  /// `ResidualPart::owner`.
  RankRange owners_for(int sender) const;
  std::int64_t count_values(int sender) const;

  Executor executor_;
  const ExchangePlan& plan_;
  std::vector<std::int64_t> sender_values_;
  std::int64_t stride_ = 0;
  Buffer senders_, owner_, skipped_calls_;
  /// The copies of the two arrays of `flat()`.
  std::array<std::shared_ptr<std::byte>, 2> backup_;
  bool has_backup_ = false, are_rounding_errors_ = true, was_captured_ = false;
  std::uint64_t counted_calls_ = 0;
};

}  // namespace fusedstep::detail
