#include <chrono>

#include <fusedstep/comm/dealing.hpp>
#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/dense/perceptron.hpp>
#include <fusedstep/suite/bench/step_inputs.hpp>
#include <fusedstep/suite/train/trainer.hpp>

namespace fusedstep::suite {
namespace {

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Simulates a slower processor, by spinning until work of `worked` seconds has taken as long as it
/// would there.
void simulate_slowdown(const WorkPlacement& placement, double worked) {
  if (placement.slowdown == 1) return;
  for (const double end = seconds_now() + (placement.slowdown - 1) * worked; seconds_now() < end;) {
  }
}

/// Returns the most samples that a rank with `workers` workers takes in one step.
std::int64_t max_samples_in_step(const TrainRecipe& recipe, int workers) {
  const std::int64_t batch = std::min(recipe.batches.size, recipe.batches.epoch_samples);
  if (recipe.strategy.distribute_after_samples > 0) return batch;
  return detail::ceil_div(batch * workers, recipe.strategy.exchange.workers);
}

/// Returns the number of workers on each rank, as far as it is known without measuring speeds.
std::vector<int> given_deal(const Ranks& ranks, const TrainRecipe& recipe) {
  const int workers = recipe.strategy.exchange.workers;
  if (!recipe.placement.speeds.empty()) return deal_by_speed(workers, recipe.placement.speeds);
  std::vector<int> deal(ranks.size());
  for (int rank = 0; rank < ranks.size(); ++rank)
    deal[rank] = workers_of_rank(rank, ranks.size(), workers).count;
  return deal;
}

/// Returns how many times a rank holds its residuals. Where an overflow can be found only after the
/// codec has changed them, the guard keeps a copy to restore.
int residual_copies(const Ranks& ranks, const TrainRecipe& recipe) {
  const AllReduceOptions& exchange = recipe.strategy.exchange;
  if (!find_codec(exchange.codec).lossy || !exchange.residuals) return 0;
  const bool mean_can_overflow = find_codec(exchange.codec).has_short_range ||
                                 recipe.update.type == DataType::f16 ||
                                 recipe.update.step.grad_scale.value_or(1) < 1.0 / 256;
  const bool uses_shared_memory =
      recipe.placement.transport != "mpi" && ranks.transport()->uses_shared_memory();
  const bool sends_before_guard = recipe.placement.overlap && exchange.guard &&
                                  !recipe.strategy.asynchronous && ranks.size() > 1 &&
                                  !uses_shared_memory;
  return mean_can_overflow || sends_before_guard ? 2 : 1;
}

}  // namespace

Trainer::Trainer(const Job& job, const TrainRecipe& recipe)
    : job_(job),
      recipe_(recipe),
      weights_(allocate_weights()),
      deal_(choose_deal()),
      optimizer_(make_optimizer()),
      hooks_(make_hooks()) {
  const int workers = deal_[job.ranks().rank()];
  job.ranks().run_or_fail_all([&] {
    // Until the training is distributed, even a rank without a worker acts as one.
    task_ = make_task({.job = job,
                       .recipe = recipe,
                       .weights = weights_,
                       .max_workers = std::max(workers, 1),
                       .max_samples = max_samples_in_step(recipe, workers)});
  });
  optimizer_.time_phases(true);
}

double Trainer::bytes_needed(const Ranks& ranks, const TrainRecipe& recipe) {
  const Strategy& strategy = recipe.strategy;
  // A measured deal is assumed to give no rank over four times the workers of an even one.
  const int workers =
      std::min(strategy.exchange.workers, given_deal(ranks, recipe)[ranks.rank()] *
                                              (recipe.placement.measures_speeds ? 4 : 1));
  // Arrays are counted in units of the model's size in fp32. The workers' gradients and their mean
  // are held twice in asynchronous mode, and narrow weights need a rounded copy of the mean.
  UpdateConfig widest = recipe.update;
  widest.options.state.reset();
  const double gradients = std::max(workers, 1) + (widest.type == DataType::f32 ? 1 : 1.5);
  const double arrays = update_arrays_needed(widest, true) +
                        gradients * (strategy.asynchronous ? 2 : 1) +
                        (workers + 1.0 / ranks.size()) * residual_copies(ranks, recipe);
  const double array_bytes = static_cast<double>(recipe.model->values()) * sizeof(float) +
                             static_cast<double>(recipe.types.size()) * 256;
  // The exchanges' buffers hold a few messages of each worker, up to a bound.
  const double buffers = std::min(176e6, 4 * array_bytes * (strategy.exchange.workers + 1));
  double bytes = 16e6 + buffers + 1.01 * arrays * array_bytes;
  if (recipe.data) {
    bytes += detail::Perceptron::bytes_needed(
        recipe.widths, std::max<std::int64_t>(max_samples_in_step(recipe, workers), 256));
  }
  return bytes;
}

std::vector<Tensor> Trainer::allocate_weights() {
  const std::vector<std::int64_t> sizes = recipe_.model->sizes();
  std::vector<Tensor> weights(sizes.size());
  job_.ranks().run_or_fail_all([&] {
    for (const DataType type : {DataType::f32, DataType::bf16, DataType::f16}) {
      std::vector<std::int64_t> of_type(sizes.size());
      for (std::size_t i = 0; i < sizes.size(); ++i)
        of_type[i] = recipe_.types[i] == type ? sizes[i] : 0;
      const Arena& arena = arenas_.emplace_back(job_.executor(), "weights", of_type, type);
      for (std::size_t i = 0; i < sizes.size(); ++i) {
        if (recipe_.types[i] == type) weights[i] = arena.tensors()[i];
      }
    }
    fill_tensors(job_.executor(), weights, [&](const Slice& slice) {
      return initial_weights(*recipe_.model, job_.options().seed, slice);
    });
  });
  return weights;
}

std::vector<int> Trainer::choose_deal() const {
  const Ranks& ranks = job_.ranks();
  if (!recipe_.placement.measures_speeds || ranks.size() == 1) return given_deal(ranks, recipe_);
  // Every rank times the first worker's first step.
  const int workers = recipe_.strategy.exchange.workers;
  const std::vector<BatchShard> shard = recipe_.batches.shards(0, {0, 1}, workers);
  const std::unique_ptr<Task> task = make_task({.job = job_,
                                                .recipe = recipe_,
                                                .weights = weights_,
                                                .max_workers = 1,
                                                .max_samples = shard[0].count});
  const Arena gradients(job_.executor(), "gradients", recipe_.model->sizes());
  WorkerBatch batch{gradients.tensors()};
  return deal_by_speed(workers, measure_speeds(*ranks.transport(), [&] {
                         const double start = seconds_now();
                         task->compute(0, shard, 1, {&batch, 1}, {});
                         job_.executor().fence();
                         simulate_slowdown(recipe_.placement, seconds_now() - start);
                       }));
}

DistributedOptimizer Trainer::make_optimizer() const {
  // Each run of tensors of one type is a group, since the type of the state follows it.
  std::vector<ParameterInfo> parameters = recipe_.model->parameters();
  std::vector<ParamGroup> groups;
  for (std::size_t i = 0; i < weights_.size(); ++i) {
    if (i == 0 || recipe_.types[i] != recipe_.types[i - 1])
      groups.push_back({.options = {.state = recipe_.state_type_of(i)}});
    groups.back().params.push_back(weights_[i]);
    groups.back().parameters.push_back(std::move(parameters[i]));
  }
  const UpdateConfig& update = recipe_.update;
  const std::shared_ptr<Transport>& transport = job_.transport(recipe_.placement.transport);
  Strategy strategy = recipe_.strategy;
  strategy.exchange.deal = deal_;
  // A perceptron's first layer is ready last, so a bucket that holds part of it cannot leave early.
  constexpr std::int64_t first_bias = 1;
  if (recipe_.data && recipe_.placement.overlap && !transport->uses_shared_memory() &&
      std::ssize(weights_) > first_bias + 1)
    strategy.exchange.bucket_splits = {first_bias};
  return {Optimizer(job_.executor(), groups, update.rule, update.options, update.step), transport,
          strategy};
}

detail::ComputeHooks Trainer::make_hooks() {
  if (job_.ranks().size() == 1) return {};
  // NCCL's messages run on the stream of the kernels, so an early start would hide nothing.
  const std::string& given = recipe_.placement.transport;
  const bool uses_nccl = (given == "auto" ? job_.devices().transport : given) == "nccl";
  const bool overlaps = recipe_.placement.overlap && !uses_nccl;

  detail::ComputeHooks hooks;
  if (overlaps) {
    hooks.gradients_ready = [this](std::size_t first, std::size_t count) {
      end_compute();
      optimizer_.gradients_ready({.first = first, .count = count});
      begin_compute();
    };
  }
  // Each hook waits for the device. Polling between a GPU's kernels is worth that only if a whole
  // exchange is in flight.
  if (recipe_.strategy.asynchronous || (overlaps && job_.executor().on_host())) {
    hooks.progress = [this] {
      end_compute();
      optimizer_.progress();
      begin_compute();
    };
    hooks.short_launches = !optimizer_.transport()->uses_shared_memory();
  }
  return hooks;
}

void Trainer::sync_with_optimizer() {
  const Position position = optimizer_.position();
  steps_done_ = position.steps;
  steps_applied_ = position.steps - (position.due == Position::Due::nothing ? 0 : 1);
}

void Trainer::set_rate() { optimizer_.inner().set_lr(recipe_.schedule.at(steps_applied_)); }

void Trainer::plan_batches() {
  shards_ = recipe_.batches.shards(steps_done_, optimizer_.local_workers(), optimizer_.workers());
  batches_.clear();
  for (int i = 0; i < std::ssize(shards_); ++i)
    batches_.push_back(
        {.gradients = optimizer_.gradients(i), .sums = {.samples = shards_[i].count}});
}

void Trainer::compute_gradients(const detail::ComputeHooks& hooks) {
  if (shards_.empty()) return;
  const auto loss_scale = static_cast<float>(optimizer_.inner().grad_scale());
  task_->compute(steps_done_, shards_, loss_scale, batches_, hooks);
}

void Trainer::begin_compute() {
  compute_region_.emplace(detail::regions::compute);
  compute_start_ = seconds_now();
}

void Trainer::end_compute() {
  job_.executor().fence();
  simulate_slowdown(recipe_.placement, seconds_now() - compute_start_);
  compute_region_.reset();
}

double Trainer::next_loss() {
  plan_batches();
  compute_gradients({});
  job_.executor().fence();
  double loss = 0;
  for (const WorkerBatch& batch : batches_) loss += batch.sums.loss;
  return loss;
}

const StepSummary& Trainer::step() {
  const auto optimizer_work = [&] {
    const PhaseTimes times = optimizer_.phase_times();
    return times.encode + times.update;
  };
  const double start = seconds_now();
  const double work_before = optimizer_work();
  set_rate();
  plan_batches();
  if (hooks_.gradients_ready) optimizer_.begin_step(batches_);
  begin_compute();
  compute_gradients(hooks_);
  end_compute();
  optimizer_.step(batches_);
  simulate_slowdown(recipe_.placement, optimizer_work() - work_before);

  const StepSummary& summary = optimizer_.last();
  ++steps_done_;
  steps_applied_ += summary.update || summary.overflowed ? 1 : 0;
  seconds_ += seconds_now() - start;
  return summary;
}

std::pair<StepSummary, StepTotals> Trainer::step_with_totals() {
  const double lr = recipe().schedule.at(steps_done());
  const double before = phases().total();
  const StepSummary summary = step();
  const auto samples = static_cast<double>(summary.samples);
  return {summary,
          {.last_step = steps_done(),
           .lr = lr,
           .steps = 1,
           .samples = samples,
           .loss = summary.loss * samples,
           .correct = summary.metric * samples,
           .seconds = phases().total() - before}};
}

const StepSummary& Trainer::finish() {
  const double start = seconds_now();
  set_rate();
  optimizer_.finish();
  steps_applied_ = steps_done_;
  seconds_ += seconds_now() - start;
  return optimizer_.last();
}

std::vector<Tensor> Trainer::digest_tensors() const {
  std::vector<Tensor> tensors = optimizer_.inner().masters();
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].absent()) tensors[i] = weights_[i];
  }
  return tensors;
}

PhaseTimes Trainer::phases() const {
  // The optimizer times its own calls, also those from the hooks. The rest of a step is compute.
  PhaseTimes times = optimizer_.phase_times();
  times.compute += seconds_ - times.total();
  return times;
}

}  // namespace fusedstep::suite
