#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/comm/run/call_headers.hpp>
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
  /// Goes on until it first needs another rank's message. If `headers` are given, they are attached
  /// to the first bucket's messages.
  void send_first_buckets(CallHeaders* headers);
  /// Like `advance`, but only until it would write the first result.
  bool advance_to_results(bool waits) { return advance_to(stage_count_ - 1, waits); }
  /// After that, returns whether the messages for that result have arrived, as they have if it
  /// `waits`.
  bool receive_first_bucket(bool waits);
  /// Runs no more kernels in this call. Its messages still travel, since other ranks await them.
  void stop_work() { works_ = false; }

 private:
  /// Returns whether it has come to `stage`, or to the end of the call.
  bool advance_to(int stage, bool waits);
  /// Returns whether the messages for the present stage of a bucket have arrived.
  bool receive(std::int64_t bucket, bool waits);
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
  bool works_ = true;
  bool has_received_ = false;  ///< What the present stage needs.
  CallHeaders* to_attach_ = nullptr;
};

}  // namespace fusedstep::detail
