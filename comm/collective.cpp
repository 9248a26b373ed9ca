#include <utility>

#include <fusedstep/comm/collective.hpp>
#include <fusedstep/comm/run/exchange.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep {

Collective::Collective(const Executor& executor, std::shared_ptr<Transport> transport,
                       detail::ExchangeSpec spec) {
  if (transport == nullptr) detail::refuse("the transport is null");
  exchange_.reset(new detail::Exchange(executor, std::move(transport), std::move(spec)));
}

void detail::ReleaseExchange::operator()(Exchange* exchange) const {
  // Messages in flight may still be written to its buffers, so those must never be freed.
  if (exchange->in_flight()) {
    exchange->abandon();
  } else {
    delete exchange;
  }
}

ExchangeResult Collective::run_call(std::span<const Contribution> local,
                                    std::span<const Tensor> results) {
  exchange_->enter(local, results, detail::Awaited::at_once);
  return wait();
}

void Collective::start_call(std::span<const Contribution> local, std::span<const Tensor> results) {
  exchange_->enter(local, results, detail::Awaited::later);
  progress();
}

bool Collective::progress() { return exchange_->carry_on(false); }

ExchangeResult Collective::wait() {
  exchange_->carry_on(true);
  return exchange_->result();
}

Residuals Collective::save_residuals() const { return exchange_->idle_residuals().save(); }

void Collective::load_residuals(std::span<const Residuals> saved) {
  exchange_->idle_residuals().load(saved);
}

std::vector<LiveResiduals> Collective::list_residuals() const {
  return exchange_->idle_residuals().list();
}

std::uint64_t Collective::completed_calls() const { return exchange_->idle_residuals().calls(); }

void Collective::set_completed_calls(std::uint64_t calls) {
  exchange_->idle_residuals().set_calls(calls);
}

void Collective::rescale_residuals(double factor) { rescale_residuals_by({factor}); }

void Collective::rescale_residuals_by(const detail::ScaleFactor& factor) {
  exchange_->idle_residuals().rescale(factor);
}

Tensor Collective::worker_residual(int local_worker) const {
  if (local_worker < 0 || local_worker >= local_senders()) {
    detail::refuse("there is no local worker ", local_worker, "; this rank hosts ",
                   local_senders());
  }
  return exchange_->residuals().of_sender(local_worker);
}

Tensor Collective::owner_residual() const { return exchange_->residuals().of_owner(); }

int Collective::local_senders() const { return exchange_->plan().routes().senders().count; }

WorkerRange Collective::hosted_workers() const { return exchange_->plan().routes().workers(); }

std::int64_t Collective::bytes_sent() const { return exchange_->plan().bytes_sent(); }

std::int64_t Collective::encoded_bytes() const {
  const detail::Layout& layout = exchange_->plan().layout();
  return layout.extent(layout.all()).wire;
}

std::int64_t Collective::buffer_bytes() const { return exchange_->plan().routes().buffer_bytes(); }

Choices Collective::choices() const { return exchange_->choices(); }

void Collective::time_stages(bool on) { exchange_->clock().turn(on); }

StageTimes Collective::stage_times() const { return exchange_->clock().times; }

}  // namespace fusedstep
