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
  /// Goes on until it first needs another rank's message. No result has been written by then.
  /// If `headers` are given, they are attached to the first bucket's messages.
  void send_first_buckets(CallHeaders* headers);
  /// After that, returns whether the first bucket's messages have arrived, as they have if it
  /// `waits`.
  bool receive_first_bucket(bool waits);
  /// Runs no more kernels in this call. Its messages still travel, since other ranks await them.
  void stop_work() { works_ = false; }

 private:
  /// What `advance_until` does where it needs a message.
  enum class OnReceive : std::uint8_t { stop, poll, wait };

  bool advance_until(OnReceive on_receive);
  /// Returns whether the messages for the present stage of a bucket have arrived.
  bool receive(std::int64_t bucket, OnReceive on_receive);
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
