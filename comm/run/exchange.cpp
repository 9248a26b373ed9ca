#include <algorithm>
#include <utility>

#include <fusedstep/comm/run/exchange.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/region.hpp>

namespace fusedstep::detail {
namespace {

static_assert(Pipeline::channels <= CallHeaders::channel && CallHeaders::channel < Guard::channel &&
              Guard::channel < Transport::channels - 1);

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
      number_(++transport_->calls_.collectives),
      plan_(agree_on(executor, *transport_, std::move(spec)), transport_->rank(),
            transport_->size(),
            [&](std::int64_t mine) { return std::ranges::max(gather(*transport_, mine)); }),
      has_gpu_(std::ranges::max(gather(*transport_, executor.on_host() ? 0 : 1)) > 0),
      votes_(plan_.spec().options.guard && has_gpu_),
      attaches_headers_(!has_gpu_ && !confers() && plan_.buckets().count() > 0 &&
                        plan_.routes().links_all_pairs()),
      clock_(executor),
      residuals_(executor, plan_),
      tensors_(executor, plan_),
      work_(executor, plan_, residuals_, clock_),
      pipeline_(executor, *transport_, plan_, work_, clock_),
      headers_(*transport_) {
  headers_.own().collective = number_;
  if (plan_.spec().options.guard)
    guard_.emplace(executor, *transport_, plan_, work_, residuals_, clock_);
}

void Exchange::enter(std::span<const Contribution> local, std::span<const Tensor> results) {
  CallQueue& queue = transport_->calls_;
  require_working(queue);
  if (in_flight()) refuse("a call was started before the last had ended; wait for that first");
  headers_.own().samples = tensors_.bind(local, results);
  headers_.own().left_out = tensors_.left_out();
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
  if (const int odd = std::exchange(summary_.odd_rank, 0); odd > 0) {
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
  if (state_ == State::queued) begin_call();
  if (state_ == State::conferring) {
    if (!end_headers(waits)) return false;
    act_on_headers();
    if (result_.skipped_by_host()) return true;
  }
  if (state_ == State::voting) {
    if (!guard_->end_vote(waits)) return false;
    begin_flow();
  }
  if (state_ == State::comparing) {
    if (!pipeline_.advance_to_results(waits) || !end_headers(waits)) return false;
    if (summary_.ranks_differ()) {
      pipeline_.stop_work();
      result_ = ExchangeResult(true);
    }
    state_ = State::flowing;
  }
  return state_ == State::flowing ? flow(waits) : end_checking(waits);
}

void Exchange::begin_call() {
  result_ = ExchangeResult(false);
  residuals_.drop_backup();
  if (guard_) {
    // The hosts do not learn what a vote finds, so they must be ready for the worst.
    const Range unseen = guard_->can_doubt() ? Range::doubtful : Range::safe;
    headers_.own().range = votes_ ? unseen : guard_->read_range(tensors_.operands().sources);
  }
  if (confers()) {
    headers_.start();
    state_ = State::conferring;
  } else if (plan_.spec().operation == Operation::all_reduce) {
    begin_flow();
    pipeline_.send_first_buckets(attaches_headers_ ? &headers_ : nullptr);
    if (!attaches_headers_) headers_.start();
    clock_.charge(&StageTimes::transport);
    state_ = State::comparing;
  } else {
    begin_flow();
  }
}

bool Exchange::end_headers(bool waits) {
  if (!(attaches_headers_ ? pipeline_.receive_first_bucket(waits) : headers_.end(waits)))
    return false;
  if (attaches_headers_) headers_.detach();
  clock_.charge(&StageTimes::transport);
  summary_ = headers_.summary();
  return true;
}

void Exchange::act_on_headers() {
  if (summary_.ranks_differ() || summary_.range == Range::overflow || summary_.samples == 0) {
    result_ = ExchangeResult(true);
  } else if (votes_) {
    result_ = guard_->open_verdict();
    guard_->start_vote_on_sources(tensors_.operands().sources);
    state_ = State::voting;
  } else {
    begin_flow();
  }
}

void Exchange::begin_flow() {
  if (allows_undo_ || summary_.range == Range::doubtful) {
    const Region region(regions::encode);
    residuals_.back_up();
    clock_.charge(&StageTimes::encode);
  }
  Operands operands = tensors_.operands();
  if (plan_.spec().options.reduction == Reduction::mean)
    operands.divisor = static_cast<double>(summary_.samples);
  operands.overflow = result_.overflow();
  pipeline_.begin(operands);
  state_ = State::flowing;
}

bool Exchange::flow(bool waits) {
  if (!pipeline_.advance(waits)) return false;
  if (result_.skipped_by_host()) return true;
  residuals_.count_call();
  if (summary_.range != Range::doubtful) return true;
  start_checking({});
  state_ = State::checking;
  return end_checking(waits);
}

void Exchange::start_checking(const ResultUse& use) {
  if (result_.overflow().word == nullptr) result_ = guard_->open_verdict();
  guard_->start_vote_on_results(use);
}

bool Exchange::end_checking(bool waits) {
  if (!guard_->end_vote(waits)) return false;
  residuals_.restore(result_.overflow());
  if (!votes_ && !result_.skipped() && tensors_.left_out() == 0) residuals_.note_all_rewritten();
  return true;
}

void Exchange::allow_undo(bool on) {
  if (on) idle_residuals().reserve_backup();
  allows_undo_ = on;
}

void Exchange::undo() {
  ResidualStore& residuals = idle_residuals();
  if (result_.skipped()) return;
  if (!allows_undo_ || !residuals.has_backup()) {
    refuse(
        "there is no call to undo; it must follow allow_undo(true), and the residuals must not "
        "have been rescaled or loaded since");
  }
  residuals.restore({});
  residuals.uncount_call();
  result_ = ExchangeResult(true);
}

const ExchangeResult& Exchange::undo_if_overflowed(const ResultUse& use) {
  if (result_.skipped_by_host()) return result_;
  clock_.resume();
  start_checking(use);
  end_checking(true);
  return result_;
}

}  // namespace fusedstep::detail
