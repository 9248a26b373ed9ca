#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <fusedstep/comm/run/call_tensors.hpp>
#include <fusedstep/comm/run/guard.hpp>
#include <fusedstep/comm/run/pipeline.hpp>

namespace fusedstep::detail {

/// The calls of one collective. Each waits its turn on the transport, has the ranks share their
/// samples and the guard's verdict if need be, and then goes through the pipeline.
class Exchange {
 public:
  /// Collective.
  Exchange(const Executor& executor, std::shared_ptr<Transport> transport, ExchangeSpec spec);

  void enter(std::span<const Contribution> local, std::span<const Tensor> results);
  /// Works on this call and those before it. Returns whether it has ended, as it has if it `waits`.
  bool carry_on(bool waits);
  const ExchangeResult& result() const { return result_; }

  bool in_flight() const { return state_ != State::idle; }
  /// Gives up a call in flight, after which the transport can run no other.
  void abandon();

  const ExchangePlan& plan() const { return plan_; }
  const ResidualStore& residuals() const { return residuals_; }
  /// Refuses while a call is in flight.
  ResidualStore& idle_residuals();
  StageClock& clock() { return clock_; }

 private:
  enum class State : std::uint8_t { idle, queued, conferring, voting, flowing };

  /// What ranks must learn from each other before any gradient travels.
  struct Header {
    std::int64_t samples = 0;
    std::uint64_t left_out = 0;
    std::int64_t out_of_range = 0;
  };

  bool confers() const;
  /// Only for the first in the queue.
  bool advance(bool waits);
  void start_conferring();
  /// Whether the headers say to skip this call.
  bool headers_say_skip();
  void begin_flow();

  Executor host_ = Executor::host();
  std::shared_ptr<Transport> transport_;
  ExchangePlan plan_;
  bool votes_;  ///< See `Guard`.
  StageClock clock_;
  ResidualStore residuals_;
  CallTensors tensors_;
  StageWork work_;
  Pipeline pipeline_;
  std::optional<Guard> guard_;
  std::vector<Header> headers_;  ///< By rank.
  std::vector<Message> header_sends_, header_receives_;
  State state_ = State::idle;
  ExchangeResult result_{false};
  std::int64_t samples_ = 0;  ///< Of all ranks, if they confer.
  int odd_rank_ = 0;  ///< One that left out other tensors than rank 0, if that is still to be told.
  Exchange* next_ = nullptr;
};

}  // namespace fusedstep::detail
