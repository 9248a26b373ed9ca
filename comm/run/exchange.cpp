#include <algorithm>
#include <utility>

#include <fusedstep/comm/run/exchange.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/region.hpp>

namespace fusedstep::detail {
namespace {

constexpr int header_channel = Pipeline::channels;
static_assert(header_channel < Guard::channel && Guard::channel < Transport::channels - 1);

/// A CPU wants shares that stay in its caches between stages, and a GPU few, large launches.
std::int64_t usual_share_bytes(const Executor& executor) {
  return executor.on_host() ? std::int64_t{executor.concurrency()} << 19 : std::int64_t{1} << 28;
}

/// Compares before it checks, so that all ranks throw or none does.
ExchangeSpec agree_on(const Executor& executor, Transport& transport, ExchangeSpec spec) {
  spec = with_defaults(std::move(spec), transport.size());
  require_same(transport, spec);
  require_valid(spec, transport.size());
  if (spec.options.bucket_bytes == 0) {
    spec.options.bucket_bytes =
        std::ranges::min(gather(transport, usual_share_bytes(executor))) * transport.size();
  }
  return spec;
}

void require_working(const CallQueue& queue) {
  if (!queue.failure.empty()) throw std::runtime_error(queue.failure);
}

}  // namespace

Exchange::Exchange(const Executor& executor, std::shared_ptr<Transport> transport,
                   ExchangeSpec spec)
    : transport_(std::move(transport)),
      plan_(agree_on(executor, *transport_, std::move(spec)), transport_->rank(),
            transport_->size(),
            [&](std::int64_t mine) { return std::ranges::max(gather(*transport_, mine)); }),
      votes_(plan_.spec().options.guard &&
             std::ranges::max(gather(*transport_, executor.on_host() ? 0 : 1)) > 0),
      clock_(executor),
      residuals_(executor, plan_),
      tensors_(executor, plan_),
      work_(executor, plan_, residuals_, clock_),
      pipeline_(executor, *transport_, plan_, work_, clock_),
      headers_(transport_->size()) {
  list_all_to_all(*transport_, reinterpret_cast<std::byte*>(headers_.data()), sizeof(Header),
                  header_sends_, header_receives_);
  if (plan_.spec().options.guard) guard_.emplace(executor, *transport_, work_, residuals_, clock_);
}

void Exchange::enter(std::span<const Contribution> local, std::span<const Tensor> results) {
  CallQueue& queue = transport_->calls_;
  require_working(queue);
  if (in_flight()) refuse("a call was started before the last had ended; wait for that first");
  headers_[transport_->rank()] = {tensors_.bind(local, results), tensors_.left_out()};
  (queue.first == nullptr ? queue.first : queue.last->next_) = this;
  queue.last = this;
  state_ = State::queued;
  clock_.begin_call();
}

bool Exchange::carry_on(bool waits) {
  CallQueue& queue = transport_->calls_;
  while (in_flight()) {
    require_working(queue);
    try {
      if (!queue.first->advance(waits)) return false;
    } catch (const std::exception& error) {
      queue.failure = error.what();
      throw;
    }
    queue.first->state_ = State::idle;
    queue.first = std::exchange(queue.first->next_, nullptr);
  }
  if (const int odd = std::exchange(odd_rank_, 0); odd > 0) {
    refuse("ranks 0 and ", odd,
           " leave out different tensors; where a rank has no gradient, give it zeros or a result "
           "apart");
  }
  return true;
}

void Exchange::abandon() {
  std::string& failure = transport_->calls_.failure;
  if (failure.empty())
    failure = "a collective on this transport was destroyed before its call had ended";
}

ResidualStore& Exchange::idle_residuals() {
  if (in_flight())
    refuse("the residuals are in use by a call that has not ended; wait for it first");
  return residuals_;
}

bool Exchange::confers() const {
  return plan_.spec().options.guard || plan_.spec().options.reduction == Reduction::mean;
}

bool Exchange::advance(bool waits) {
  clock_.resume();
  if (state_ == State::queued) {
    result_ = ExchangeResult(false);
    if (confers()) start_conferring();
  }
  if (state_ == State::conferring) {
    {
      const Region region(regions::wait);
      if (!waits && !transport_->ready(header_channel)) return false;
      transport_->finish(host_, header_channel);
      clock_.charge(&StageTimes::transport);
    }
    if (headers_say_skip()) {
      result_ = ExchangeResult(true);
      return true;
    }
    if (votes_) {
      result_ = guard_->start_vote(tensors_.operands().sources);
      state_ = State::voting;
    }
  }
  if (state_ == State::voting && !guard_->end_vote(waits)) return false;
  if (state_ != State::flowing) begin_flow();
  if (!pipeline_.advance(waits)) return false;
  residuals_.count_call();
  return true;
}

void Exchange::start_conferring() {
  const bool overflow = guard_ && !votes_ && guard_->finds_overflow(tensors_.operands().sources);
  headers_[transport_->rank()].out_of_range = overflow ? 1 : 0;
  transport_->start(host_, header_channel, header_sends_, header_receives_);
  state_ = State::conferring;
}

bool Exchange::headers_say_skip() {
  bool overflow = false;
  samples_ = 0;
  odd_rank_ = 0;
  for (int rank = 0; rank < std::ssize(headers_); ++rank) {
    samples_ += headers_[rank].samples;
    overflow = overflow || headers_[rank].out_of_range != 0;
    if (odd_rank_ == 0 && headers_[rank].left_out != headers_[0].left_out) odd_rank_ = rank;
  }
  return overflow || samples_ == 0 || odd_rank_ > 0;
}

void Exchange::begin_flow() {
  Operands operands = tensors_.operands();
  if (plan_.spec().options.reduction == Reduction::mean)
    operands.divisor = static_cast<double>(samples_);
  operands.overflow = result_.overflow();
  pipeline_.begin(operands);
  state_ = State::flowing;
}

}  // namespace fusedstep::detail
