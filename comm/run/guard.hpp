#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/comm/run/stage_work.hpp>

namespace fusedstep::detail {

/// What the guard finds in one rank's part of a call. The worst finding of all ranks holds.
enum class Range : std::uint8_t {
  safe,      ///< Nothing can overflow in the call.
  doubtful,  ///< A sum may overflow the codec, so the results must be checked.
  overflow   ///< A source is not a number, or is too large to be sent.
};

/// Looks for values out of range: in a call's sources, and where that cannot settle the matter, in
/// its results.
///
/// Among CPUs, each rank reads its own verdict on the sources and the hosts share them. If any rank
/// has a GPU, the ranks vote instead: the verdicts travel and are joined where the kernels run. The
/// call's messages are then sent in any case, and after an overflow its kernels do nothing.
class Guard {
 public:
  static constexpr int channel = 13;

  /// All that it is given must outlive it.
  Guard(const Executor& executor, Transport& transport, const ExchangePlan& plan, StageWork& work,
        ResidualStore& residuals, StageClock& clock);

  /// Whether sources that pass can still overflow the codec.
  bool can_doubt() const { return has_short_range_; }
  /// Of this rank alone. Waits for the device.
  Range read_range(void* const* sources);

  /// Gives a call a verdict where the kernels run, and returns the result that reads it. Votes may
  /// then set it to an overflow.
  ExchangeResult open_verdict();
  void start_vote_on_sources(void* const* sources);
  void start_vote_on_results(const ResultUse& use);
  /// Returns whether the vote has ended, as it has if it `waits`.
  bool end_vote(bool waits);

 private:
  std::int64_t* own_verdict() const { return verdicts_.as<std::int64_t>() + transport_.rank(); }
  bool has_source_beyond(void* const* sources, float limit);

  Executor executor_;
  Transport& transport_;
  StageWork& work_;
  ResidualStore& residuals_;
  StageClock& clock_;
  bool has_short_range_;
  bool results_differ_;  ///< From rank to rank, so that verdicts on them must travel too.
  float largest_sent_, largest_safe_;
  Buffer verdicts_;  ///< By rank.
  std::vector<Message> sends_, receives_;
  StepLog log_;
  std::int64_t stamp_ = 0;       ///< Of the open verdict.
  std::int64_t host_stamp_ = 0;  ///< Of `read_range`. It counts down, so it is never a vote's.
  std::int64_t* joined_ = nullptr;
  bool vote_travels_ = false;
};

}  // namespace fusedstep::detail
