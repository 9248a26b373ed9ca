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

/// The calls of one collective. Each waits its turn on the transport, and goes through the
/// pipeline. A mean or a guarded sum first waits for the ranks' headers. A plain all-reduce needs
/// them only to notice a mistake, so they follow its first messages or are attached to them.
class Exchange {
 public:
  /// Collective.
  Exchange(const Executor& executor, std::shared_ptr<Transport> transport, ExchangeSpec spec);

  void enter(std::span<const Contribution> local, std::span<const Tensor> results);
  /// Works on this call and those before it. Returns whether it has ended, as it has if it `waits`.
  bool carry_on(bool waits);
  const ExchangeResult& result() const { return result_; }

  /// Sends this with the calls of an all-reduce. One in which the ranks' differ is skipped.
  void set_fingerprint(std::uint64_t fingerprint) { headers_.own().fingerprint = fingerprint; }

  /// As in `Reducer`.
  void allow_undo(bool on);
  void undo();
  /// Undoes the last call of a guarded all-reduce if a result is not finite after its `use`, and
  /// does not wait for the device. Undoing must have been allowed. Returns the call's result,
  /// which then has that verdict too.
  const ExchangeResult& undo_if_overflowed(const ResultUse& use);

  bool in_flight() const { return state_ != State::idle; }
  /// Gives up a call in flight, after which the transport can run no other.
  void abandon();

  const ExchangePlan& plan() const { return plan_; }
  const ResidualStore& residuals() const { return residuals_; }
  /// Refuses while a call is in flight.
  ResidualStore& idle_residuals();
  StageClock& clock() { return clock_; }

 private:
  enum class State : std::uint8_t {
    idle,
    queued,
    conferring,  ///< It waits for the headers, and has sent nothing else.
    voting,      ///< On the sources.
    comparing,   ///< It flows, but writes no result until it has the headers.
    flowing,
    checking  ///< The results.
  };

  bool confers() const;
  /// Only for the first in the queue.
  bool advance(bool waits);
  void begin_call();
  bool end_headers(bool waits);
  /// Skips a call that has conferred, or goes on with it.
  void act_on_headers();
  void begin_flow();
  bool flow(bool waits);
  void start_checking(const ResultUse& use);
  bool end_checking(bool waits);

  std::shared_ptr<Transport> transport_;
  std::uint32_t number_;  ///< Among the collectives of the transport.
  ExchangePlan plan_;
  bool has_gpu_;           ///< On any rank.
  bool votes_;             ///< See `Guard`.
  bool attaches_headers_;  ///< To the first messages, so that a small sum takes no further one.
  StageClock clock_;
  ResidualStore residuals_;
  CallTensors tensors_;
  StageWork work_;
  Pipeline pipeline_;
  std::optional<Guard> guard_;
  CallHeaders headers_;
  CallSummary summary_;
  State state_ = State::idle;
  ExchangeResult result_{false};
  bool allows_undo_ = false;
  Exchange* next_ = nullptr;
};

}  // namespace fusedstep::detail
