#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/comm/run/stage_work.hpp>

namespace fusedstep::detail {

/// Looks for a value in a call's sources that is not a number or is beyond 2^100.
///
/// Among CPUs, each rank reads its own verdict and the hosts share them. If any rank has a GPU, the
/// ranks vote instead: the verdicts travel and are joined where the kernels run. The call's
/// messages are then sent in any case, and after an overflow its kernels do nothing.
class Guard {
 public:
  static constexpr int channel = 13;

  /// All that it is given must outlive it.
  Guard(const Executor& executor, Transport& transport, StageWork& work, ResidualStore& residuals,
        StageClock& clock);

  /// Of this rank alone. Waits for the device.
  bool finds_overflow(void* const* sources);

  /// Returns the call's result, which is valid once the vote has ended.
  ExchangeResult start_vote(void* const* sources);
  /// Returns whether it has ended, as it has if it `waits`.
  bool end_vote(bool waits);

 private:
  std::int64_t* own_verdict() const { return verdicts_.as<std::int64_t>() + transport_.rank(); }

  Executor executor_;
  Transport& transport_;
  StageWork& work_;
  ResidualStore& residuals_;
  StageClock& clock_;
  Buffer verdicts_;  ///< By rank.
  std::vector<Message> sends_, receives_;
  StepLog log_;
  std::int64_t stamp_ = 0;
  std::int64_t* joined_ = nullptr;
};

}  // namespace fusedstep::detail
