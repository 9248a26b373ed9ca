#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/comm/run/stage_work.hpp>

namespace fusedstep::detail {

/// Takes the buckets of one rank through their stages and the wire, several at a time. In each
/// turn, every stage works on one bucket, `lag` behind that of the stage before.
class Pipeline {
 public:
  /// It uses the channels below this.
  static constexpr int channels = 4 * (Routes::max_lag + 1);

  /// All that it is given must outlive it.
  Pipeline(Executor executor, Transport& transport, const ExchangePlan& plan, StageWork& work,
           StageClock& clock);

  void begin(const Operands& operands);
  /// Goes on until the call has ended, which it returns, or unless it `waits`, until it would have
  /// to.
  bool advance(bool waits);

 private:
  int channel_of(int stage, std::int64_t bucket) const;
  void send(int stage, const Bucket& bucket);

  Executor executor_;
  Transport& transport_;
  const ExchangePlan& plan_;
  StageWork& work_;
  StageClock& clock_;
  int stage_count_, lag_;
  std::vector<Bucket> buckets_;  ///< Those in flight.
  Transfers transfers_;
  std::vector<Message> sends_, receives_;
  std::int64_t turn_ = 0;
  int stage_ = 0;
};

}  // namespace fusedstep::detail
