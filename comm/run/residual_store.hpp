#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <fusedstep/comm/plan/exchange_plan.hpp>
#include <fusedstep/comm/residuals.hpp>
#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/core/overflow_flag.hpp>

namespace fusedstep::detail {

/// One rank's residuals: for each local sender and for itself as an owner, those of the pieces that
/// it encodes, in the order in which it does. The plan must outlive it.
class ResidualStore {
 public:
  ResidualStore(const Executor& executor, const ExchangePlan& plan);

  Tensor of_sender(int local) const;
  Tensor of_owner() const;
  /// From one local sender's residual to the next, in bytes.
  std::int64_t stride() const { return stride_; }

  std::vector<LiveResiduals> list() const;
  Residuals save() const;
  void load(std::span<const Residuals> saved);
  void rescale(const Factor& factor);

  /// Allocates room for `back_up`, unless it has. A host's pages stay untouched until they are
  /// used.
  void reserve_backup();
  /// Copies the residuals. The copy is valid until `drop_backup`, or until they are changed by
  /// anything but a call.
  void back_up();
  bool has_backup() const { return has_backup_; }
  void drop_backup() { has_backup_ = false; }
  /// Goes back to the copy: where `only_if` has a word, only if that verdict holds.
  void restore(const OverflowFlag& only_if);

  /// Whether each residual is known to be no more than the rounding error of a value that was sent.
  /// Rescaling, loading and restoring end that knowledge.
  bool are_rounding_errors() const { return are_rounding_errors_; }
  void note_all_rewritten() { are_rounding_errors_ = true; }

  /// The calls that were not skipped. Reading waits for the device.
  std::uint64_t calls() const;
  void set_calls(std::uint64_t calls);
  /// The host counts each call that it sends on its way, and kernels those that a vote then skips.
  void count_call() { ++counted_calls_; }
  void uncount_call() { --counted_calls_; }
  std::uint64_t counted_calls() const { return counted_calls_; }
  std::uint64_t* skipped_calls() const { return skipped_calls_.as<std::uint64_t>(); }

 private:
  /// A `ResidualPart` where it lives.
  struct Stretch {
    int sender;
    std::int64_t tensor, offset, bytes;
    std::byte* data;
  };

  /// Those of all senders, and the owner's.
  std::array<Tensor, 2> flat() const;
  std::vector<Stretch> stretches() const;
  /// Returns `stretches()` with each tensor's index and offset in its whole parameter.
  std::vector<Stretch> stretches_by_parameter() const;
  RankRange owners_for(int sender) const;
  std::int64_t count_values(int sender) const;

  Executor executor_;
  const ExchangePlan& plan_;
  std::vector<std::int64_t> sender_values_;
  std::int64_t stride_ = 0;
  Buffer senders_, owner_, skipped_calls_;
  std::array<std::shared_ptr<std::byte>, 2> backup_;  ///< Of `flat()`.
  bool has_backup_ = false, are_rounding_errors_ = true;
  std::uint64_t counted_calls_ = 0;
};

}  // namespace fusedstep::detail
