#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/comm/run/stage_work.hpp>

namespace fusedstep::detail {

/// What the guard finds in one rank's part of a call. The worst finding of all ranks holds.
enum class Range : std::uint8_t {
  safe,      ///< Nothing can overflow in the call.
  doubtful,  ///< A sum may overflow f16, so the results must be checked.
  /// Likewise, but in f16 results that other ranks may have in another type. The ranks must then
  /// tell each other what they find.
  doubtful_here,
  overflow  ///< A source is not a number, or is too large to be sent.
};

/// Checks a call for overflows: first its sources, and its results if a sum of valid sources could
/// still overflow f16, as the codec or as the type of a result.
///
/// If all ranks are CPUs, each reads the range of its own sources, and the hosts send each other
/// what they found. If any rank has a GPU, the ranks vote instead, so that no host waits for a
/// device: each rank's kernel sets a flag, the flags travel, and a kernel joins them. The call's
/// messages are then sent in any case, and after an overflow its kernels do nothing.
class Guard {
 public:
  static constexpr int channel = 13;

  /// The transport, work, residuals and clock must outlive the guard.
  Guard(const Executor& executor, Transport& transport, const ExchangePlan& plan, StageWork& work,
        ResidualStore& residuals, StageClock& clock);

  /// Returns the range of a call whose sources are not known to be small, but can all be sent.
  Range assumed_range(bool has_f16_results) const;
  /// Returns the range of a call, from this rank's sources. It waits for the device.
  Range read_range(const Operands& operands, bool has_f16_results);

  /// Gives a call a cleared overflow flag where the kernels run, and returns the result that reads
  /// it. The votes that follow may set it.
  ExchangeResult open_flag();
  /// Returns the check that all sources must go through before `start_vote_on_sources`.
  RangeCheck source_check() const { return {largest_sent_, own_flag(), stamp_}; }
  void start_vote_on_sources();
  /// `range` is what all ranks have agreed on for the call.
  void start_vote_on_results(const ResultTransform& use, Range range);
  /// Returns whether the vote has ended. If `waits` is set, it returns only then.
  bool end_vote(bool waits);

 private:
  std::int64_t* own_flag() const { return flags_.as<std::int64_t>() + transport_.rank(); }
  bool has_source_beyond(const Operands& operands, float limit);

  Executor executor_;
  Transport& transport_;
  StageWork& work_;
  ResidualStore& residuals_;
  StageClock& clock_;
  /// Whether the codec is `f16`, and whether the options make all tensors f16.
  bool has_short_range_, has_f16_type_;
  /// Whether sources up to `largest_safe_` cannot overflow f16. Other lossy codecs give no such
  /// bound.
  bool has_safe_range_;
  /// Whether each rank has other results, so that a vote on the results must travel too.
  bool results_differ_;
  float largest_sent_, largest_safe_;
  Buffer flags_;  ///< One word for each rank.
  std::vector<Message> sends_, receives_;
  StepLog log_;
  /// A flag is set if it holds the present stamp. A new stamp for each check saves clearing it,
  /// except in a graph.
  std::int64_t stamp_ = 0;
  /// The stamp of `read_range`. It counts down, so it never equals that of a vote.
  std::int64_t host_stamp_ = 0;
  std::int64_t* joined_ = nullptr;  ///< The flag that the call's result reads.
  bool vote_travels_ = false;
};

}  // namespace fusedstep::detail
