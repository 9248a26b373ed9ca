#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <fusedstep/comm/run/call_headers.hpp>
#include <fusedstep/comm/run/zero_copy_work.hpp>

namespace fusedstep::detail {

/// Takes the buckets of one rank through their stages and over the network, several at a time.
///
/// The work is done in turns. In turn t, stage s works on the bucket at position t - s * lag, and
/// then starts the messages that the next stage needs. With three stages and a lag of 2, turn 5
/// encodes bucket 5, reduces bucket 3 and decodes bucket 1, so a message has two turns to arrive.
/// The pipeline can stop wherever it would have to wait, and go on from there later.
class Pipeline {
 public:
  /// The pipeline uses the transport's channels below this one.
  static constexpr int channels = 4 * (Routes::max_lag + 1);

  /// The transport, plan, work and clock must outlive the pipeline.
  Pipeline(Executor executor, Transport& transport, const ExchangePlan& plan, StageWork& work,
           StageClock& clock);

  /// Has the messages of all later calls take this path, in place of the plan's.
  void set_path(const MessagePath& path) { path_ = path; }

  /// Prepares a call. If `operands.reversed` is set, the buckets go from the last to the first,
  /// and each waits until `release_from` has covered its tensors.
  void begin(const Operands& operands);
  /// Says that the sources of this tensor and of all later ones have been written.
  void release_from(std::size_t tensor);
  /// Whether the call needs sources that have not been released.
  bool awaits_sources() const { return first_released_piece_ > 0; }

  /// Works until the call has ended, and returns true. Unless `waits` is set, it returns false
  /// where it would have to wait.
  bool advance(bool waits);
  /// Works until it first needs another rank's message. If `headers` are given, they are attached
  /// to the first bucket's messages.
  void send_first_buckets(CallHeaders* headers);
  /// After `send_first_buckets`, returns whether the first bucket's messages have arrived.
  bool receive_first_bucket(bool waits);
  /// Runs no more kernels in this call. Its messages still travel, since other ranks await them.
  void stop_work() { mode_ = Mode::messages_only; }

  /// Polls all messages in flight, after the caller has done work of its own.
  void poll_after_compute();
  /// The bytes that the last call has sent and received.
  std::int64_t transferred_bytes() const { return transferred_bytes_; }
  /// Those of them that travelled while the caller computed, and that nobody had to wait for.
  std::int64_t hidden_bytes() const { return hidden_bytes_; }

 private:
  /// Says which work a call runs at each stage.
  enum class Mode : std::uint8_t { buffered, zero_copy, messages_only };

  /// The messages in flight on one channel.
  struct InFlight {
    std::int64_t bytes = 0;
    bool spans_compute = false;  ///< Whether the caller has computed since they were started.
  };

  /// Returns whether it has come to `stage`, or to the end of the call.
  bool advance_to(int stage, bool waits);
  /// Runs the present stage on the bucket with this index, and starts the messages that follow it.
  /// Returns false if the stage's messages or sources are not there yet.
  bool run_stage(std::int64_t index, bool waits);
  /// Returns whether the messages for the present stage of a bucket have arrived.
  bool receive(std::int64_t bucket, bool waits);
  /// Polls a channel, and returns whether its messages have ended.
  bool poll(int channel);
  int channel_of(int stage, std::int64_t bucket) const;
  void send(int stage, const Bucket& bucket);

  Executor executor_;
  Transport& transport_;
  const ExchangePlan& plan_;
  StageWork& work_;
  ZeroCopyWork zero_copy_;
  StageClock& clock_;
  int stage_count_, lag_;
  std::vector<Bucket> buckets_;  ///< The buckets that are between their first and last stage.
  Transfers transfers_;
  MessagePath path_ = plan_.spec().path;
  std::vector<Message> sends_;
  std::array<Receives, channels> receives_;
  std::array<InFlight, channels> in_flight_{};
  std::int64_t transferred_bytes_ = 0, hidden_bytes_ = 0;

  std::int64_t turn_ = 0;
  int stage_ = 0;
  bool reversed_ = false;
  std::int64_t first_released_piece_ = 0;
  Mode mode_ = Mode::buffered;
  bool has_received_ = false;  ///< Whether the present stage's messages have been received early.
  CallHeaders* headers_to_attach_ = nullptr;
};

}  // namespace fusedstep::detail
