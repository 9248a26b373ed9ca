#include <algorithm>
#include <exception>
#include <utility>

#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/comm/kernel_agreement.hpp>
#include <fusedstep/comm/residual_state.hpp>
#include <fusedstep/comm/run/exchange.hpp>
#include <fusedstep/comm/step/initial_weights.hpp>
#include <fusedstep/comm/step/ready_gradients.hpp>
#include <fusedstep/comm/step/step_strategy.hpp>
#include <fusedstep/comm/step/validation.hpp>
#include <fusedstep/comm/strategy_settings.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/region.hpp>

namespace fusedstep {

struct DistributedOptimizer::Impl {
  Impl(Optimizer inner, const std::shared_ptr<Transport>& transport, const Strategy& settings)
      : context(std::move(inner), transport, settings),
        strategy(detail::make_step_strategy(context)) {
    detail::agree_on_paths(*transport, context.inner.tuned_kernels());
    detail::broadcast_weights(context.inner, transport);
  }

  /// An all-reduce that is destroyed in flight leaves the transport unusable, so it is ended first.
  ~Impl() {
    if ((has_begun && sends_early) || std::uncaught_exceptions() > exceptions_at_start) return;
    try {
      context.exchange.wait();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the transport remembers it
    }
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  void prepare_step(const std::vector<std::size_t>& left_alone) {
    is_captured = detail::is_capturing(context.inner.executor());
    if (is_captured) require_capturable();
    train_all_but(left_alone);
    context.exchange.prepare_step();
    strategy->prepare_step();
  }

  void require_capturable() {
    if (const char* const obstacle = strategy->capture_obstacle(context.counters))
      detail::refuse_capture(obstacle);
    context.exchange.compressed().implementation().require_capturable_transport();
    if (context.clock.is_on()) detail::refuse_capture("a step whose phases are timed");
  }

  /// An announced step must go on inside a capture if it began in one, and otherwise outside.
  void require_same_capture() const {
    if (has_begun && detail::is_capturing(context.inner.executor()) != is_captured)
      detail::refuse_capture("only a part of what lies between begin_step and step");
  }

  /// Chooses the parameters that are trained: all that are not frozen or `left_alone`.
  void train_all_but(const std::vector<std::size_t>& left_alone) {
    mark_all_but(left_alone, context.trained);
    for (std::size_t i = 0; i < context.trained.size(); ++i) {
      if (context.inner.is_frozen(i)) context.trained[i] = false;
    }
  }

  /// Sets `mask` for each parameter that is not `left_out`.
  void mark_all_but(const std::vector<std::size_t>& left_out, std::vector<bool>& mask) const {
    mask.assign(context.inner.params().size(), true);
    for (const std::size_t parameter : left_out) {
      require_parameter(parameter);
      mask[parameter] = false;
    }
  }

  void require_parameter(std::size_t parameter) const {
    if (const std::size_t count = context.inner.params().size(); parameter >= count)
      detail::refuse("there is no parameter ", parameter, "; the optimizer has ", count);
  }

  void require_local_worker(int local_worker) const {
    if (const int count = strategy->local_workers().count;
        local_worker < 0 || local_worker >= count)
      detail::refuse("there is no local worker ", local_worker, "; this rank hosts ", count);
  }

  void require_valid(std::span<const WorkerBatch> local) const {
    detail::require_valid_batches(local, strategy->local_workers(), context.inner,
                                  context.settings.exchange.type);
  }

  void require_no_open_step(const char* call) const {
    if (has_begun) detail::refuse(call, " was called after begin_step; end that with step first");
  }

  /// Marks the gradients of the local workers from `first` up to `end` as ready.
  void hand_over(std::size_t first, std::size_t end, ParameterRange parameters) {
    if (!has_begun) detail::refuse("gradients_ready was called without begin_step");
    require_same_capture();
    if (parameters.count > 0) {
      require_parameter(parameters.first);
      require_parameter(parameters.first + std::min(parameters.count - 1, SIZE_MAX / 2));
    }
    for (std::size_t worker = first; worker < end; ++worker) ready.mark(worker, parameters);
    strategy->gradients_ready_from(ready.first_ready());
    context.exchange.progress();
  }

  Position position() {
    detail::require_not_capturing(context.inner.executor(), "reading the position or the state");
    context.exchange.wait();
    const detail::StepCounters counters = context.captured.read_total(context.counters);
    Position position{.steps = counters.steps,
                      .samples = counters.samples,
                      .exchanges = counters.exchanges,
                      .grad_scale = context.exchange.loss_scales().read_latest()};
    const detail::GradientSlot* const slot = strategy->waiting_slot();
    if (slot == nullptr || !slot->result) return position;
    position.due = slot->result->skipped() ? Position::Due::overflow : Position::Due::mean;
    const std::span<const Tensor> means = slot->means.selected();
    for (std::size_t i = 0; position.due == Position::Due::mean && i < means.size(); ++i) {
      if (means[i].absent()) position.left_out.push_back(i);
    }
    return position;
  }

  void resume(const Position& position) {
    detail::require_valid_position(position, context.settings);
    require_no_open_step("resume");
    detail::require_not_capturing(context.inner.executor(), "resume");
    if (context.exchange.in_flight())
      detail::refuse("gradients still travel; ask for the position, or finish, before resuming");
    std::vector<bool> has_mean;
    mark_all_but(position.left_out, has_mean);
    const detail::StepCounters counters{position.steps, position.samples, position.exchanges};
    if (const char* const obstacle = strategy->capture_obstacle(counters);
        obstacle != nullptr && context.captured.any()) {
      detail::refuse("a step has been captured in a CUDA graph, which cannot take ", obstacle,
                     "; resume there with a new optimizer");
    }
    context.captured.restart_counters();
    context.counters = counters;
    context.exchange.loss_scales().set_latest(position.grad_scale);
    detail::GradientSlot* const slot = strategy->waiting_slot();
    if (slot == nullptr) return;
    slot->result.reset();
    if (position.due == Position::Due::nothing) return;
    slot->result.emplace(position.due == Position::Due::overflow);
    slot->loss_scale = context.exchange.loss_scales().latest();
    slot->means.select(has_mean);
  }

  detail::StepContext context;
  std::unique_ptr<detail::StepStrategy> strategy;
  /// Whether a step has been announced and has not ended.
  bool has_begun = false;
  /// Whether the strategy has started to work on that step.
  bool sends_early = false;
  /// Whether the present step is being captured in a graph.
  bool is_captured = false;
  detail::ReadyGradients ready;
  int exceptions_at_start = std::uncaught_exceptions();
  /// `minimize` keeps these two, so that only its first call allocates them.
  std::vector<WorkerBatch> batches;
  std::vector<Tensor> trained_gradients;
};

DistributedOptimizer::DistributedOptimizer(Optimizer inner,
                                           const std::shared_ptr<Transport>& transport,
                                           const Strategy& strategy)
    : impl_(std::make_unique<Impl>(std::move(inner), transport, strategy)) {}

DistributedOptimizer::DistributedOptimizer(DistributedOptimizer&& other) noexcept = default;
DistributedOptimizer& DistributedOptimizer::operator=(DistributedOptimizer&& other) noexcept =
    default;
DistributedOptimizer::~DistributedOptimizer() = default;

Optimizer& DistributedOptimizer::inner() { return impl_->context.inner; }

const Optimizer& DistributedOptimizer::inner() const { return impl_->context.inner; }

const Strategy& DistributedOptimizer::strategy() const { return impl_->context.settings; }

const std::shared_ptr<Transport>& DistributedOptimizer::transport() const {
  return impl_->context.transport;
}

bool DistributedOptimizer::distributed() const { return impl_->context.distributed(); }

int DistributedOptimizer::workers() const {
  return distributed() ? strategy().exchange.workers : 1;
}

WorkerRange DistributedOptimizer::local_workers() const { return impl_->strategy->local_workers(); }

std::span<const Tensor> DistributedOptimizer::gradients(int local_worker) {
  impl_->require_local_worker(local_worker);
  return impl_->strategy->next_slot().workers[local_worker].tensors();
}

bool DistributedOptimizer::step(std::span<const WorkerBatch> local) {
  Impl& impl = *impl_;
  impl.require_valid(local);
  impl.require_same_capture();
  if (!impl.has_begun) {
    impl.prepare_step({});
  } else if (!impl.ready.matches(local)) {
    detail::refuse("step got other gradient tensors or sample counts than begin_step announced");
  }
  // A step that fails stays open only if some of its gradients may already have been sent.
  impl.has_begun = impl.has_begun && impl.sends_early;
  const bool had_samples = impl.strategy->step(local);
  impl.has_begun = false;
  return had_samples;
}

bool DistributedOptimizer::step(std::span<const Tensor> gradients, const BatchSums& sums) {
  const WorkerBatch only{gradients, sums};
  return step({&only, 1});
}

bool DistributedOptimizer::minimize(const Backward& backward,
                                    const std::vector<std::size_t>& left_alone) {
  Impl& impl = *impl_;
  impl.require_no_open_step("minimize");
  impl.prepare_step(left_alone);
  impl.batches.clear();
  const WorkerRange local = local_workers();
  for (int i = 0; i < local.count; ++i) {
    const std::span<const Tensor> buffer = gradients(i);
    impl.trained_gradients.assign(buffer.size(), Tensor());
    for (std::size_t parameter = 0; parameter < buffer.size(); ++parameter) {
      if (impl.context.trained[parameter]) impl.trained_gradients[parameter] = buffer[parameter];
    }
    impl.context.clock.charge(&PhaseTimes::compute, [&] {
      const detail::Region region(detail::regions::compute);
      impl.batches.push_back({buffer, backward(local.first + i, impl.trained_gradients)});
    });
    progress();
  }
  impl.require_valid(impl.batches);
  return impl.strategy->step(impl.batches);
}

void DistributedOptimizer::finish() {
  impl_->require_no_open_step("finish");
  detail::require_not_capturing(inner().executor(), "finish");
  impl_->train_all_but({});
  impl_->strategy->finish();
}

const StepSummary& DistributedOptimizer::last() const { return impl_->context.last_summary(); }

std::span<const Tensor> DistributedOptimizer::mean_gradients() const {
  const detail::MeanBuffer* const means = impl_->context.last_means();
  return means == nullptr ? std::span<const Tensor>() : means->selected();
}

std::span<const Tensor> DistributedOptimizer::applied_gradients() const {
  const detail::MeanBuffer* const means = impl_->context.last_means();
  return means == nullptr ? std::span<const Tensor>() : means->gradients();
}

void DistributedOptimizer::begin_step(std::span<const WorkerBatch> local) {
  Impl& impl = *impl_;
  impl.require_no_open_step("begin_step");
  impl.require_valid(local);
  impl.prepare_step({});
  impl.context.exchange.fix_loss_scale();
  impl.sends_early = impl.strategy->begin_step(local);
  impl.ready.begin(local, impl.context.trained);
  impl.has_begun = true;
  impl.strategy->gradients_ready_from(impl.ready.first_ready());
}

void DistributedOptimizer::gradients_ready(ParameterRange parameters) {
  impl_->hand_over(0, impl_->ready.workers(), parameters);
}

void DistributedOptimizer::gradients_ready(int local_worker, ParameterRange parameters) {
  impl_->require_local_worker(local_worker);
  impl_->hand_over(local_worker, local_worker + 1, parameters);
}

void DistributedOptimizer::progress() { impl_->context.exchange.progress(); }

void DistributedOptimizer::time_phases(bool on) {
  impl_->require_no_open_step("time_phases");
  impl_->context.exchange.wait();  // Its stages are timed as they were when it started.
  impl_->context.clock.turn(on);
}

PhaseTimes DistributedOptimizer::phase_times() const { return impl_->context.clock.times(); }

std::int64_t DistributedOptimizer::bytes_sent() const {
  detail::StepContext& context = impl_->context;
  return context.exchange.traffic().sent +
         context.captured.read_replays() * context.exchange.compressed().bytes_sent();
}

std::int64_t DistributedOptimizer::encoded_bytes() const {
  detail::StepContext& context = impl_->context;
  return context.exchange.traffic().encoded +
         context.captured.read_replays() * context.exchange.compressed().encoded_bytes();
}

double DistributedOptimizer::overlap_share() const {
  const detail::ExchangeTraffic& traffic = impl_->context.exchange.traffic();
  if (traffic.transferred == 0) return 0;
  return static_cast<double>(traffic.hidden) / static_cast<double>(traffic.transferred);
}

StateDict DistributedOptimizer::state() {
  impl_->require_no_open_step("state");
  const Position now = impl_->position();
  StateDict state = inner().state();
  detail::add_residual_state(state, exchange());
  detail::add_strategy_settings(state, strategy());

  std::vector<std::string_view> due_labels{"nothing", "mean", "overflow"};
  if (impl_->strategy->waiting_slot() == nullptr) due_labels.resize(1);
  const std::int64_t& steps = state.add_count("steps", now.steps);
  const std::int64_t& samples = state.add_count("samples", now.samples);
  const std::int64_t& exchanges = state.add_count("exchanges", now.exchanges);
  const double& scale = state.add_real("residual_scale", now.grad_scale);
  const std::int64_t& due = state.add_count("due", static_cast<int>(now.due), due_labels);
  state.on_commit([&, impl = impl_.get()](const StateDict& /*restored*/) {
    impl->resume({steps, samples, exchanges, scale, static_cast<Position::Due>(due)});
  });
  impl_->strategy->add_state(state);
  return state;
}

Position DistributedOptimizer::position() {
  impl_->require_no_open_step("position");
  return impl_->position();
}

void DistributedOptimizer::resume(const Position& position) { impl_->resume(position); }

Choices DistributedOptimizer::choices() const {
  Choices all = impl_->context.inner.choices();
  all.merge(impl_->context.exchange.compressed().choices());
  return all;
}

AllReduce& DistributedOptimizer::exchange() { return impl_->context.exchange.compressed(); }

std::span<const Tensor> DistributedOptimizer::due_mean() {
  detail::GradientSlot* const slot = impl_->strategy->waiting_slot();
  return slot == nullptr ? std::span<const Tensor>() : slot->means.tensors();
}

}  // namespace fusedstep
