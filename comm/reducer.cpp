#include <utility>

#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/comm/reducer.hpp>
#include <fusedstep/comm/run/exchange.hpp>

namespace fusedstep {

Reducer::Reducer(const Executor& executor, std::shared_ptr<Transport> transport,
                 detail::ExchangeSpec spec)
    : Collective(executor, std::move(transport), std::move(spec)) {}

ExchangeResult Reducer::run(std::span<const Contribution> local, std::span<const Tensor> results) {
  return run_call(local, results);
}

void Reducer::start(std::span<const Contribution> local, std::span<const Tensor> results) {
  start_call(local, results);
}

ExchangeResult Reducer::run(std::span<const Tensor> tensors, std::int64_t samples) {
  const Contribution only{tensors, samples};
  return run({&only, 1}, tensors);
}

void Reducer::start(std::span<const Tensor> tensors, std::int64_t samples) {
  const Contribution only{tensors, samples};
  start({&only, 1}, tensors);
}

void Reducer::allow_undo(bool on) { implementation().allow_undo(on); }

void Reducer::undo() { implementation().undo(); }

}  // namespace fusedstep
