#include <algorithm>
#include <limits>
#include <numeric>

#include <fmt/format.h>

#include <fusedstep/kernels/optim/storage.hpp>
#include <fusedstep/reference/comm/strategy.hpp>
#include <fusedstep/reference/optim/parameter.hpp>
#include <fusedstep/suite/bench/check.hpp>
#include <fusedstep/suite/bench/exchange_twin.hpp>
#include <fusedstep/suite/bench/step_inputs.hpp>
#include <fusedstep/suite/train/train_check.hpp>
#include <fusedstep/suite/train/trainer.hpp>

namespace fusedstep::suite {
namespace {

/// Shortens a training to one step of each warm-up, and two more steps that show whether the
/// residuals carry over.
TrainRecipe shortened(TrainRecipe recipe) {
  Strategy& strategy = recipe.strategy;
  strategy.distribute_after_samples = std::min<std::int64_t>(strategy.distribute_after_samples, 1);
  strategy.exact_steps = std::min<std::int64_t>(strategy.exact_steps, 1);
  recipe.steps = strategy.distribute_after_samples + strategy.exact_steps + 2;
  recipe.schedule = {recipe.schedule.lr};
  recipe.placement.measures_speeds = false;
  recipe.placement.slowdown = 1;
  return recipe;
}

/// Returns the length of the slices that the reference checks one at a time. A slice holds whole
/// blocks of the codec and of the state, or a whole tensor where a norm or columns span it.
std::int64_t checked_slice_length(const TrainRecipe& recipe) {
  const AllReduceOptions& options = recipe.strategy.exchange;
  if (recipe.update.has_trust_ratio() || !options.columns.empty()) return INT32_MAX;
  const std::int64_t unit = std::lcm(ExchangeTwin::longest_block(options), detail::int8_block);
  return std::min<std::int64_t>(unit * detail::ceil_div(8192, unit), INT32_MAX);
}

/// Runs the real training, and records what the reference needs to repeat it on any one slice of
/// the weights. The gradients' norm and whether they overflowed depend on all slices, so the
/// reference takes those from this record.
class RecordedTraining {
 public:
  RecordedTraining(const Job& job, const TrainRecipe& recipe, Trainer& trainer)
      : job_(job), recipe_(recipe) {
    DistributedOptimizer& optimizer = trainer.optimizer();
    while (trainer.steps_done() < recipe.steps) {
      const std::int64_t step = trainer.steps_done();
      const int first_local = optimizer.local_workers().first;
      Step& recorded = steps_.emplace_back();
      recorded.shards = recipe.batches.shards(step, {0, optimizer.workers()}, optimizer.workers());
      recorded.scale = optimizer.inner().grad_scale();
      job.ranks().run_or_fail_all([&] {
        recorded.twin =
            trainer.task().twin(step, recorded.shards, static_cast<float>(recorded.scale));
      });
      record_update(trainer.step());
      compare_sums(trainer.batches(), first_local);
    }
    last_scale_ = optimizer.inner().grad_scale();
    record_update(trainer.finish());
  }

  /// Repeats the training on a slice with the reference, and returns the values that a digest
  /// covers (the master weights, if there are any) and the stored weights.
  std::vector<reference::Array> weights_after(const Slice& slice) const {
    const Strategy& given = recipe_.strategy;
    reference::Strategy strategy(
        {reference_settings(given.exchange), given.distribute_after_samples, given.exact_steps,
         given.residual_decay, given.asynchronous},
        reference::TensorSlice{static_cast<std::size_t>(slice.tensor), slice.offset,
                               size_of(recipe_.model->tensors[slice.tensor].shape)});
    const DataType type = recipe_.types[slice.tensor];
    reference::Parameter parameter{
        reference::array_of(initial_weights(*recipe_.model, job_.options().seed, slice), type),
        recipe_.update.settings(),
        recipe_.state_type_of(slice.tensor),
        {},
        slice.offset};
    auto update = updates_.begin();
    const auto apply = [&](const std::optional<reference::Strategy::MeanGradients>& averaged) {
      if (!averaged) return;
      const Update& recorded = *update++;
      if (!averaged->means || recorded.skipped) return;
      take_step(parameter, reference::array_of(averaged->means->front().value(), type),
                {recipe_.update.rule, recorded.clip / averaged->scale, job_.options().seed,
                 slice.tensor});
    };
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      const reference::Values weights = reference::values_of<float>(parameter.weights);
      apply(strategy.step(workers_in(i, slice, weights), steps_[i].scale));
    }
    apply(strategy.finish(last_scale_));
    const bool has_master =
        detail::storage_at(detail::find_storage(type, parameter.state_type)).has_master();
    const reference::Array unstepped =
        has_master ? reference::array_of(reference::values_of<float>(parameter.weights))
                   : parameter.weights;
    return {parameter.master.value_or(unstepped), parameter.weights};
  }

  bool skipped_all() const { return std::ranges::all_of(updates_, &Update::skipped); }

  /// Describes the first loss or metric of a worker that differs from the reference's, if any.
  std::string fault;

 private:
  struct Step {
    std::vector<BatchShard> shards;
    double scale = 1;
    TaskTwin twin;
  };

  /// What became of a step's gradients.
  struct Update {
    bool overflowed, skipped;
    double clip;  ///< The factor by which clipping scaled the gradients.
  };

  void record_update(const StepSummary& summary) {
    if (!summary.update && !summary.overflowed) return;
    const std::optional<double> clip_norm = recipe_.update.step.clip_norm;
    const bool clips = clip_norm && !summary.skipped();
    updates_.push_back(
        {.overflowed = summary.overflowed,
         .skipped = summary.skipped(),
         .clip = clips ? std::min(1.0, *clip_norm / (summary.update->grad_norm() + 1e-6)) : 1});
  }

  void compare_sums(const std::vector<WorkerBatch>& local, std::size_t first) {
    const std::vector<BatchSums>& expected = steps_.back().twin.sums;
    for (std::size_t i = 0; i < local.size() && !expected.empty() && fault.empty(); ++i) {
      const BatchSums& found = local[i].sums;
      const BatchSums& wanted = expected[first + i];
      if (std::isnan(found.loss) && std::isnan(wanted.loss)) continue;
      if (found.loss == wanted.loss && found.metric == wanted.metric) continue;
      fault = fmt::format(
          "worker {} has the loss {} and {} right in step {}, but the reference has {} and {}",
          first + i, found.loss, found.metric, steps_.size(), wanted.loss, wanted.metric);
    }
  }

  /// Returns all workers' gradients for a slice. In a step that overflowed, the cause may lie in
  /// another slice, so one value is made infinite.
  std::vector<reference::Worker> workers_in(std::size_t step, const Slice& slice,
                                            const reference::Values& weights) const {
    std::vector<reference::Worker> workers;
    for (const BatchShard& shard : steps_[step].shards)
      workers.push_back(
          {{steps_[step].twin.gradient(workers.size(), slice, weights)}, shard.count});
    if (updates_.at(step).overflowed)
      workers[0].gradients[0]->front() = std::numeric_limits<float>::infinity();
    return workers;
  }

  const Job& job_;
  const TrainRecipe& recipe_;
  std::vector<Step> steps_;
  std::vector<Update> updates_;
  double last_scale_ = 1;
};

/// Trains on until the dynamic loss scale lets a step through, and returns that scale, if any does.
std::optional<double> first_scale_in_range(Trainer& trainer) {
  const Optimizer& optimizer = trainer.optimizer().inner();
  const std::optional<DynamicScale>& dynamic = optimizer.step_options().dynamic_scale;
  while (dynamic && optimizer.grad_scale() > dynamic->least) {
    const StepSummary& summary = trainer.step();
    if (summary.update && !summary.skipped()) return optimizer.grad_scale();
  }
  return std::nullopt;
}

struct CheckedSteps {
  CheckResult checked;
  /// If every step was skipped, this is a loss scale at which a step would be taken.
  std::optional<double> lower_scale = {};
};

CheckedSteps check_steps(const Job& job, const TrainRecipe& short_recipe) {
  Trainer trainer(job, short_recipe);
  const RecordedTraining record(job, short_recipe, trainer);
  CheckedSteps checked{check_arrays(
      job, {{"weights", trainer.digest_tensors()}, {"stored weights", trainer.weights()}},
      checked_slice_length(short_recipe),
      [&](const Slice& slice) { return record.weights_after(slice); }, record.fault)};
  if (checked.checked.fault.empty() && record.skipped_all())
    checked.lower_scale = first_scale_in_range(trainer);
  return checked;
}

}  // namespace

CheckResult check_training(const Job& job, const TrainRecipe& recipe) {
  TrainRecipe short_recipe = shortened(recipe);
  const CheckedSteps first = check_steps(job, short_recipe);
  // A dynamic loss scale starts too high, and steps that are skipped show nothing of the update.
  for (std::optional<double> scale = first.lower_scale; scale;) {
    short_recipe.update.step.grad_scale = scale;
    const CheckedSteps next = check_steps(job, short_recipe);
    if (!next.checked.fault.empty()) return next.checked;
    scale = next.lower_scale;
  }
  return first.checked;
}

double check_bytes_needed(const Job& job, const TrainRecipe& recipe) {
  const auto slice = static_cast<double>(
      std::min(checked_slice_length(recipe), std::ranges::max(recipe.model->sizes())));
  double values = slice * (2 * recipe.strategy.exchange.workers + 12) * job.placement().threads;
  const auto weights = static_cast<double>(recipe.model->values());
  values += std::min(25e6, 8 * weights);  // The batches that are compared.
  if (recipe.data) {
    const auto samples =
        static_cast<double>(std::min(recipe.batches.size, recipe.batches.epoch_samples));
    // A sample keeps two arrays for each layer, and the gaps between them take up to a third.
    values += 3 * weights + 3 * samples * static_cast<double>(shortened(recipe).steps) *
                                std::accumulate(recipe.widths.begin(), recipe.widths.end(),
                                                32.0 * static_cast<double>(recipe.widths.size()));
  }
  return values * sizeof(float);
}

}  // namespace fusedstep::suite
