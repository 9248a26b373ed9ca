#include <map>
#include <string>
#include <utility>

#include <fusedstep/kernels/launch/wave.hpp>
#include <fusedstep/kernels/optim/step_plan.hpp>
#include <fusedstep/kernels/optim/storage.hpp>
#include <fusedstep/kernels/optim/update_tuning.hpp>
#include <fusedstep/kernels/reduce/norm.hpp>

namespace fusedstep::detail {
namespace {

std::vector<TensorRow> rows_of(const ParameterArrays& arrays, const GroupSettings& settings) {
  std::vector<TensorRow> rows(arrays.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const ParameterArrays::Traits& traits = arrays.traits(i);
    const Storage& storage = storage_at(traits.storage);
    const auto array = [&](std::size_t list) { return arrays.list(list)[i]; };
    const bool mastered = storage.has_master();
    const Tensor copy = array(mastered ? ParameterArrays::weights : ParameterArrays::copy);
    const ParameterInfo& parameter = arrays.parameters()[i];
    rows[i] = {
        .master = array(mastered ? ParameterArrays::master : ParameterArrays::weights).data(),
        .state = {},
        .copy = copy.data(),
        .offset = parameter.offset,
        .index = static_cast<std::uint32_t>(parameter.index),
        .group = traits.group,
        .rule = static_cast<std::uint8_t>(settings.variant(traits.group).index),
        .gradient_type = storage.weights,
        .copy_type = copy.type(),
        .dithers = storage.dithers};
    for (int s = 0; s < max_states; ++s)
      rows[i].state[s] = array(ParameterArrays::first_state + s).data();
  }
  return rows;
}

template <class Value>
Buffer buffer_of(const Executor& executor, const char* label, std::int64_t count) {
  return {executor, label, count * std::int64_t{sizeof(Value)}};
}

}  // namespace

StepPlan::Blocks::Blocks(const Executor& executor, std::span<const std::int64_t> sizes, int lists)
    : table(executor, sizes, norm_block),
      norms(buffer_of<double>(executor, "fusedstep::norms", lists * table.size())) {}

StepPlan::StepPlan(const Executor& executor, const ParameterArrays& arrays,
                   const GroupSettings& settings, const StepOptions& options)
    : executor_(executor),
      options_(options),
      count_(std::ssize(arrays)),
      tensors_(executor, "fusedstep::tensors", rows_of(arrays, settings)),
      step_counts_(buffer_of<std::int64_t>(executor, "fusedstep::step_counts", count_)),
      scalars_(buffer_of<StepScalars>(executor, "fusedstep::rules", count_)),
      factors_(buffer_of<UnscaleFactors>(executor, "fusedstep::factors", 1)),
      loss_scale_(buffer_of<LossScale>(executor, "fusedstep::loss_scale", 1)),
      log_(executor) {
  set_loss_scale({.scale = options.grad_scale.value(), .good_steps = 0});
  const std::vector<std::int64_t> sizes = sizes_of(arrays.list(ParameterArrays::weights));
  if (options.guard) guard_.emplace(executor, sizes, 1);

  // Tensors are grouped by rule and storage. Each pass lists all tensors, with a size of 0 for
  // those of other passes, so that a chunk's tensor is a position in the common tables.
  struct Members {
    RuleVariant variant;
    std::vector<std::int64_t> sizes;
    std::size_t first = 0;
    std::int64_t values = 0;
  };
  std::map<std::pair<int, int>, Members> kinds;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const ParameterArrays::Traits& traits = arrays.traits(i);
    if (traits.frozen || sizes[i] == 0) continue;
    const RuleVariant& variant = settings.variant(traits.group);
    Members& members = kinds[{variant.index, traits.storage}];
    if (members.values == 0) members.first = i;
    members.values += sizes[i];
    members.variant = variant;
    members.sizes.resize(sizes.size());
    members.sizes[i] = sizes[i];
  }
  kernels_.reserve(kinds.size());
  std::int64_t most_values = 0;
  for (const auto& [kind, members] : kinds) {
    if (members.values > most_values) {
      most_values = members.values;
      largest_pass_ = passes_.size();
    }
    add_pass(members.variant, kind.second, members.sizes);
    const std::string name =
        kinds.size() == 1 ? "update" : "update[" + std::to_string(members.first) + ']';
    kernels_.push_back(tune_update(executor, name, arrays, settings, members.sizes, options.guard));
  }
}

void StepPlan::add_pass(const RuleVariant& variant, int storage,
                        std::span<const std::int64_t> sizes) {
  // Random bits and 8-bit blocks go by whole spans, so a chunk must not end within one.
  const std::int64_t unit = storage_at(storage).dithers ? span_length : 1;
  const std::int64_t chunk_size = ceil_div(executor_.chunk_size(), unit) * unit;
  Pass& pass = passes_.emplace_back(
      Pass{.rule = variant.index, .storage = storage, .chunks = {executor_, sizes, chunk_size}});
  if (!variant.has_trust_ratio) return;
  pass.blocks.emplace(executor_, sizes, 2);
  std::vector<std::int64_t> first_blocks{0};
  for (const std::int64_t size : sizes) {
    if (size > 0) first_blocks.push_back(first_blocks.back() + ceil_div(size, norm_block));
  }
  pass.first_blocks.emplace(executor_, "fusedstep::first_blocks", std::move(first_blocks));
}

StepResult StepPlan::run(const void* const* gradients, const RuleSettings* groups,
                         const SkipCondition& skip_condition) {
  StepLog::Entry entry = log_.next(options_.guard);
  if (entry.is_captured && (guard_ || skip_condition.overflow.word != nullptr))
    clear_stamps(executor_, &entry.record->overflow_word, 1);
  const StepTables tables = tables_for(entry, gradients, groups);
  if (guard_) {
    launch(on_main_path(guard_->table.work("fusedstep::optim::guard")),
           GuardArgs{.tables = tables,
                     .blocks = guard_->table.resident(),
                     .norms = guard_->norms.as<double>(),
                     .scale = options_.clip_norm ? nullptr : resident_scale(),
                     .prefetch_bytes = guard_prefetch_bytes()});
  }
  run_prologue(tables, skip_condition, false);
  for (std::size_t i = 0; i < passes_.size(); ++i) run_pass(passes_[i], kernels_[i], tables);
  return std::move(entry.result);
}

Work StepPlan::on_main_path(const Work& work) const {
  return kernels_.empty() ? work : kernels_[largest_pass_].applied_to(work);
}

std::int64_t StepPlan::guard_prefetch_bytes() const {
  const std::int64_t bytes = kernels_.empty() ? 0 : kernels_[largest_pass_].path.prefetch_bytes;
  return bytes > default_prefetch_bytes ? bytes : 0;
}

void StepPlan::skip(const double* scale) {
  run_prologue(tables_for(log_.next(false), nullptr, nullptr), {.scale = scale}, true);
}

StepTables StepPlan::tables_for(const StepLog::Entry& entry, const void* const* gradients,
                                const RuleSettings* groups) {
  return {.tensors = tensors_.resident(),
          .gradients = gradients,
          .groups = groups,
          .step_counts = step_counts_.as<std::int64_t>(),
          .scalars = scalars_.as<StepScalars>(),
          .factors = factors_.as<UnscaleFactors>(),
          .record = entry.record,
          .stamp = entry.stamp};
}

void StepPlan::run_prologue(const StepTables& tables, const SkipCondition& skip_condition,
                            bool host_found_overflow) {
  launch(
      on_main_path({.executor = executor_,
                    .label = "fusedstep::optim::prologue",
                    .items = 1 + ceil_div(count_, lanes),
                    .min_items_per_thread = 2}),
      PrologueArgs{.tables = tables,
                   .tensor_count = count_,
                   .seed = options_.seed,
                   .norms = guard_ ? guard_->norms.as<double>() : nullptr,
                   .norm_count = guard_ ? static_cast<int>(guard_->table.size()) : 0,
                   .clip_norm = options_.clip_norm.value_or(0),
                   .loss_scale = loss_scale_.as<LossScale>(),
                   .dynamic = options_.dynamic_scale.value_or(DynamicScale{.growth_interval = 0}),
                   .skip_condition = skip_condition,
                   .host_found_overflow = host_found_overflow});
}

void StepPlan::run_pass(Pass& pass, const TunedKernel& kernel, const StepTables& tables) {
  const auto args_over = [&](ChunkTable& chunks) {
    return PassArgs{.tables = tables,
                    .rule = pass.rule,
                    .storage = pass.storage,
                    .non_temporal = kernel.path.streaming_stores,
                    .chunks = chunks.resident(),
                    .prefetch_bytes = kernel.path.prefetch_bytes};
  };
  if (pass.blocks) {
    ChunkTable& blocks = pass.blocks->table;
    auto* const norms = pass.blocks->norms.as<double>();
    const TrustNormArgs norm_args{
        .pass = args_over(blocks), .weight_norms = norms, .direction_norms = norms + blocks.size()};
    launch(kernel.applied_to(blocks.work("fusedstep::optim::measure")), norm_args);
    launch(kernel.applied_to(
               {executor_, "fusedstep::optim::rescale", std::ssize(pass.first_blocks->rows()) - 1}),
           TrustRatioArgs{.norms = norm_args, .first_blocks = pass.first_blocks->resident()});
  }
  launch(kernel.applied_to(pass.chunks.work("fusedstep::optim::update")),
         UpdateArgs{.pass = args_over(pass.chunks)});
}

std::vector<std::int64_t> StepPlan::step_counts() const {
  std::vector<std::int64_t> counts(count_);
  executor_.download(counts.data(), step_counts_.as<std::int64_t>(), step_counts_.bytes());
  return counts;
}

void StepPlan::set_step_counts(std::span<const std::int64_t> counts) {
  executor_.upload(step_counts_.as<std::int64_t>(), counts.data(), counts.size_bytes());
}

LossScale StepPlan::loss_scale() const {
  LossScale scale{};
  executor_.download(&scale, loss_scale_.as<LossScale>(), sizeof(scale));
  return scale;
}

void StepPlan::set_loss_scale(const LossScale& scale) {
  executor_.upload(loss_scale_.as<LossScale>(), &scale, sizeof(scale));
  assigned_scale_ = scale.scale;
}

}  // namespace fusedstep::detail
