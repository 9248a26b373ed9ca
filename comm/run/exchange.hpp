#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include <fusedstep/comm/run/call_headers.hpp>
#include <fusedstep/comm/run/call_tensors.hpp>
#include <fusedstep/comm/run/guard.hpp>
#include <fusedstep/comm/run/pipeline.hpp>

namespace fusedstep::detail {

/// What the caller of an all-reduce has already agreed with the other ranks. It has also made sure
/// that they all leave out the same tensors.
struct AgreedCall {
  /// The samples of all workers, which must be more than 0.
  std::int64_t samples = 1;
  /// Whether the sources are still being written, and will be released from the last to the first.
  bool incremental = false;
};

/// Says whether the caller waits for the end of a call before it does anything else.
enum class Awaited : std::uint8_t { at_once, later };

/// Runs the calls of one collective. Each call waits for its turn on the transport, and then goes
/// through the pipeline.
///
/// The ranks of a sum also send each other a `CallHeader`. A mean needs the sample counts in them
/// and a guard needs the ranges, so both wait for the headers first. A plain all-reduce needs them
/// only to notice a mistake, so it sends them with its first messages.
class Exchange {
 public:
  /// Building it is collective.
  Exchange(const Executor& executor, std::shared_ptr<Transport> transport, ExchangeSpec spec);

  /// Queues a call. With `agreed`, it sends no headers unless a guard must first agree on the
  /// range.
  void enter(std::span<const Contribution> local, std::span<const Tensor> results, Awaited awaited,
             const std::optional<AgreedCall>& agreed = {});
  /// Works on this call and those before it, and returns whether it has ended. If `waits` is set,
  /// it returns only then, so all sources must have been released.
  bool carry_on(bool waits);
  const ExchangeResult& result() const { return result_; }

  /// Sends this number with each header. A call in which the ranks' numbers differ is skipped.
  void set_fingerprint(std::uint64_t fingerprint) { headers_.own().fingerprint = fingerprint; }
  Choices choices() const;
  /// Labels the kernels, so that a profile does not take them for those of the gradients.
  void set_kernel_label(const char* label) { work_.set_label(label); }

  /// These two implement the functions of `Reducer` that have the same names.
  void allow_undo(bool on);
  void undo();
  /// Undoes the last call of a guarded all-reduce if a result is not finite after its `use`. It
  /// does not wait for the device, and undoing must have been allowed. Returns the call's result,
  /// whose overflow flag then covers this check too.
  const ExchangeResult& undo_if_overflowed(const ResultTransform& use);

  /// Throws `std::logic_error` if the transport does not let a call be captured in a graph.
  void require_capturable_transport() const;

  bool in_flight() const { return state_ != State::idle; }
  /// Gives up a call in flight, after which the transport can run no other.
  void abandon();

  const ExchangePlan& plan() const { return plan_; }
  Pipeline& pipeline() { return pipeline_; }
  const ResidualStore& residuals() const { return residuals_; }
  /// Returns the residuals for changing or saving, and refuses while a call is in flight.
  ResidualStore& idle_residuals();
  StageClock& clock() { return clock_; }

 private:
  /// A call goes through some of these states, in this order.
  enum class State : std::uint8_t {
    idle,
    queued,
    awaiting_headers,   ///< The call has sent its header and nothing else.
    voting_first,       ///< The ranks vote on their sources, before any is sent.
    comparing_headers,  ///< The first buckets are on their way, and so are the headers.
    in_pipeline,
    voting_last,  ///< The ranks vote on sources that were checked while they were sent.
    checking_results
  };

  /// Refuses to go on with a call that was started inside a capture outside it, or the reverse.
  void require_same_capture() const;
  /// Whether a call that is not agreed must have the ranks' headers before it sends any values.
  bool needs_headers_first() const;
  /// Whether the guard checks the sources as they are encoded, and the ranks vote at the end. That
  /// is necessary for an incremental call, and saves a pass over memory if there are no residuals
  /// that would have to be copied first. The results of such a call are overwritten even if it is
  /// skipped.
  bool checks_while_sending() const;
  /// Takes the call at the head of the queue through its states. Like each function here that has
  /// the parameter `waits`, it returns false where it would have to wait, unless that is set.
  bool advance(bool waits);
  void begin_call();
  bool receive_headers(bool waits);
  /// Skips the call if `summary_` says so, and otherwise starts the vote or the pipeline.
  void act_on_summary();
  void begin_pipeline();
  /// Runs the pipeline, and then the checks that can only follow it.
  bool run_to_end(bool waits);
  bool check_results_if_in_doubt(bool waits);
  void start_checking_results(const ResultTransform& use);
  bool end_checking_results(bool waits);

  Executor executor_;
  std::shared_ptr<Transport> transport_;
  std::uint32_t number_;  ///< This collective's number among those of the transport.
  ExchangePlan plan_;
  bool is_lossy_;
  bool votes_;  ///< Whether the guard decides where the kernels run; see `Guard`.
  /// Whether headers ride on the first messages, so that a small sum takes no further message.
  bool attaches_headers_;
  std::vector<TunedKernel> kernels_;
  StageClock clock_;
  ResidualStore residuals_;
  CallTensors tensors_;
  StageWork work_;
  Pipeline pipeline_;
  std::optional<Guard> guard_;
  CallHeaders headers_;
  Awaited awaited_ = Awaited::later;
  std::optional<AgreedCall> agreed_;
  CallSummary summary_;
  State state_ = State::idle;
  ExchangeResult result_{false};
  bool allows_undo_ = false;
  bool is_captured_ = false;  ///< Whether the present or last call was captured in a graph.
  Exchange* next_ = nullptr;  ///< The next call in the transport's queue.
};

}  // namespace fusedstep::detail
