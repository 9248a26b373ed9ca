#include <algorithm>
#include <utility>

#include <fusedstep/comm/kernel_agreement.hpp>
#include <fusedstep/comm/run/exchange.hpp>
#include <fusedstep/comm/run/schedule.hpp>
#include <fusedstep/kernels/codec/stage_tuning.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/region.hpp>

namespace fusedstep::detail {
namespace {

static_assert(Pipeline::channels <= CallHeaders::channel && CallHeaders::channel < Guard::channel &&
              Guard::channel < Transport::channels - 1);

/// Fills in the defaults. The ranks compare their specs before they check them, so that all throw
/// or none does.
ExchangeSpec validated_spec(Transport& transport, ExchangeSpec spec) {
  spec = with_defaults(std::move(spec), transport.size());
  require_same(transport, spec);
  spec.parameters.validate();
  require_valid(spec, transport.size());
  return spec;
}

std::vector<TunedKernel> agreed_kernels(const Executor& executor, Transport& transport,
                                        const ExchangePlan& plan) {
  std::vector<TunedKernel> kernels =
      tune_stages(executor, plan.layout(), plan.spec().options.encoding, plan.spec().sums());
  agree_on_paths(transport, kernels);
  return kernels;
}

void require_working(const CallQueue& queue) {
  if (!queue.failure.empty()) throw std::runtime_error(queue.failure);
}

}  // namespace

Exchange::Exchange(const Executor& executor, std::shared_ptr<Transport> transport,
                   ExchangeSpec spec)
    : executor_(require_not_capturing(executor, "building a collective")),
      transport_(std::move(transport)),
      number_(++transport_->calls_.collectives),
      plan_(with_schedule(executor, transport_, transport_->calls_,
                          validated_spec(*transport_, std::move(spec))),
            transport_->rank(), transport_->size(),
            [&](std::int64_t mine) { return std::ranges::max(gather(*transport_, mine)); }),
      is_lossy_(find_codec(plan_.spec().options.codec).lossy),
      votes_(plan_.spec().options.guard && !plan_.spec().all_on_host),
      attaches_headers_(plan_.spec().all_on_host && !needs_headers_first() &&
                        plan_.buckets().count() > 0 && plan_.routes().links_all_pairs()),
      kernels_(agreed_kernels(executor, *transport_, plan_)),
      clock_(executor),
      residuals_(executor, plan_),
      tensors_(executor, plan_),
      work_(executor, plan_, kernels_, residuals_, clock_),
      pipeline_(executor, *transport_, plan_, work_, clock_),
      headers_(*transport_) {
  headers_.own().collective = number_;
  if (plan_.spec().options.guard)
    guard_.emplace(executor, *transport_, plan_, work_, residuals_, clock_);
}

Choices Exchange::choices() const {
  Choices all = schedule_choices(*transport_, plan_.spec());
  all.merge(choices_of(kernels_));
  return all;
}

void Exchange::enter(std::span<const Contribution> local, std::span<const Tensor> results,
                     Awaited awaited, const std::optional<AgreedCall>& agreed) {
  CallQueue& queue = transport_->calls_;
  require_working(queue);
  if (in_flight()) refuse("a call was started before the last had ended; wait for that first");
  if (queue.first != nullptr && queue.last->pipeline_.awaits_sources())
    refuse("a step on this transport still waits for gradients; end it before another collective");
  if (queue.first != nullptr) queue.first->require_same_capture();
  const bool is_captured = is_capturing(executor_);
  if (is_captured) require_capturable_transport();
  if (is_captured && clock_.is_on()) refuse_capture("a call whose stages are timed");
  const std::int64_t own_samples = tensors_.bind(local, results);
  headers_.own().is_captured = is_captured_ = is_captured;
  awaited_ = awaited;
  agreed_ = agreed;
  headers_.own().samples = agreed ? 0 : own_samples;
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
    queue.first->require_same_capture();
    try {
      if (!queue.first->advance(waits)) return false;
    } catch (const std::exception& error) {
      queue.failure = error.what();
      transport_->cancel();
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

void Exchange::require_capturable_transport() const {
  if (transport_->can_be_captured()) return;
  refuse_capture("an exchange whose messages the host moves, as with any transport but NCCL's,");
}

void Exchange::require_same_capture() const {
  if (is_capturing(executor_) != is_captured_) refuse_capture("only a part of a collective's call");
}

void Exchange::abandon() {
  std::string& failure = transport_->calls_.failure;
  if (failure.empty())
    failure = "a collective on this transport was destroyed before its call had ended";
  transport_->cancel();
}

ResidualStore& Exchange::idle_residuals() {
  if (in_flight())
    refuse("the residuals are in use by a call that has not ended; wait for it first");
  return residuals_;
}

bool Exchange::needs_headers_first() const {
  return plan_.spec().options.guard || plan_.spec().options.reduction == Reduction::mean;
}

bool Exchange::checks_while_sending() const {
  return guard_ && agreed_ && (agreed_->incremental || !is_lossy_);
}

bool Exchange::advance(bool waits) {
  clock_.resume();
  if (state_ == State::queued) begin_call();
  if (state_ == State::awaiting_headers) {
    if (!receive_headers(waits)) return false;
    act_on_summary();
    if (result_.skipped_by_host()) return true;
  }
  if (state_ == State::voting_first) {
    if (!guard_->end_vote(waits)) return false;
    begin_pipeline();
  }
  if (state_ == State::comparing_headers) {
    if (!receive_headers(waits)) return false;
    if (summary_.ranks_differ()) {
      pipeline_.stop_work();
      result_ = ExchangeResult(true);
    }
    state_ = State::in_pipeline;
  }
  return run_to_end(waits);
}

void Exchange::begin_call() {
  result_ = ExchangeResult(false);
  residuals_.drop_backup();
  // The hosts do not learn what a vote finds, so they must be ready for the worst.
  const bool hosts_read_range = guard_ && !votes_ && !checks_while_sending();
  const Range worst = guard_ ? guard_->assumed_range(tensors_.has_f16_results()) : Range::safe;
  headers_.own().range = hosts_read_range
                             ? guard_->read_range(tensors_.operands(), tensors_.has_f16_results())
                             : worst;

  if (agreed_ && !hosts_read_range) {
    summary_ = {.samples = agreed_->samples, .range = worst};
    act_on_summary();
  } else if (needs_headers_first()) {
    headers_.start();
    state_ = State::awaiting_headers;
  } else if (plan_.spec().operation == Operation::all_reduce) {
    begin_pipeline();
    if (!attaches_headers_) headers_.start();
    pipeline_.send_first_buckets(attaches_headers_ ? &headers_ : nullptr);
    clock_.charge(&StageTimes::transport);
    state_ = State::comparing_headers;
  } else {
    begin_pipeline();
  }
}

bool Exchange::receive_headers(bool waits) {
  if (!(attaches_headers_ ? pipeline_.receive_first_bucket(waits) : headers_.end(waits)))
    return false;
  if (attaches_headers_) headers_.detach();
  clock_.charge(&StageTimes::transport);
  summary_ = headers_.summary();
  if (agreed_) summary_.samples = agreed_->samples;
  return true;
}

void Exchange::act_on_summary() {
  if (summary_.ranks_differ() || summary_.range == Range::overflow || summary_.samples == 0) {
    result_ = ExchangeResult(true);
  } else if (votes_ && !checks_while_sending()) {
    result_ = guard_->open_flag();
    work_.check_sources(tensors_.operands(), guard_->source_check());
    guard_->start_vote_on_sources();
    state_ = State::voting_first;
  } else {
    begin_pipeline();
  }
}

void Exchange::begin_pipeline() {
  // An overflow that shows only after values were sent must leave the residuals as they were.
  if (allows_undo_ || summary_.range != Range::safe || checks_while_sending()) {
    const Region region(regions::encode);
    residuals_.reserve_backup();
    residuals_.back_up();
    clock_.charge(&StageTimes::encode);
  }
  Operands operands = tensors_.operands();
  if (plan_.spec().options.reduction == Reduction::mean)
    operands.divisor = static_cast<double>(summary_.samples);
  operands.overflow = result_.overflow();
  // A caller may drop a call that it has only started, and free its tensors. MPI cannot take a
  // message back, so the tensors themselves are then given only to a window.
  operands.may_send_tensors = awaited_ == Awaited::at_once || transport_->size() == 1 ||
                              (plan_.spec().path.window && transport_->uses_shared_memory());
  operands.reversed = agreed_ && agreed_->incremental;
  if (checks_while_sending()) {
    result_ = guard_->open_flag();
    operands.source_check = guard_->source_check();
  }
  pipeline_.begin(operands);
  state_ = State::in_pipeline;
}

bool Exchange::run_to_end(bool waits) {
  if (state_ == State::in_pipeline) {
    if (!pipeline_.advance(waits)) return false;
    if (result_.skipped_by_host()) return true;
    residuals_.count_call(is_captured_);
    if (!checks_while_sending()) return check_results_if_in_doubt(waits);
    guard_->start_vote_on_sources();
    state_ = State::voting_last;
  }
  if (state_ == State::voting_last) {
    if (!guard_->end_vote(waits)) return false;
    if (summary_.range == Range::safe) residuals_.restore(result_.overflow());
    return check_results_if_in_doubt(waits);
  }
  return end_checking_results(waits);
}

bool Exchange::check_results_if_in_doubt(bool waits) {
  if (summary_.range == Range::safe) return true;
  start_checking_results({});
  state_ = State::checking_results;
  return end_checking_results(waits);
}

void Exchange::start_checking_results(const ResultTransform& use) {
  if (result_.overflow().word == nullptr) result_ = guard_->open_flag();
  guard_->start_vote_on_results(use, summary_.range);
}

bool Exchange::end_checking_results(bool waits) {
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
  require_not_capturing(executor_, "undo");
  if (residuals.was_captured())
    refuse("undo cannot tell which call came last, since a call has been captured in a CUDA graph");
  if (result_.skipped_by_host()) return;
  if (!allows_undo_ || !residuals.has_backup()) {
    if (result_.skipped()) return;
    refuse(
        "there is no call to undo; it must follow allow_undo(true), and the residuals must not "
        "have been rescaled or loaded since");
  }
  // After a call that the guard has skipped, the residuals equal their backup already.
  residuals.restore({});
  residuals.uncount_call(result_.overflow());
  result_ = ExchangeResult(true);
}

const ExchangeResult& Exchange::undo_if_overflowed(const ResultTransform& use) {
  if (result_.skipped_by_host()) return result_;
  clock_.resume();
  start_checking_results(use);
  end_checking_results(true);
  return result_;
}

}  // namespace fusedstep::detail
