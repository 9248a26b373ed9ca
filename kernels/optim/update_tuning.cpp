#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include <fusedstep/kernels/core/autotuner.hpp>
#include <fusedstep/kernels/optim/storage.hpp>
#include <fusedstep/kernels/optim/update_tuning.hpp>

namespace fusedstep::detail {

TunedKernel tune_update(const Executor& executor, std::string name, const ParameterArrays& arrays,
                        const GroupSettings& settings, std::span<const std::int64_t> sizes,
                        bool guard) {
  // The largest tensor stands for the pass, unless only a smaller one has a copy.
  const std::vector<Tensor>& copies = arrays.list(ParameterArrays::copy);
  std::size_t typical = std::ranges::max_element(sizes) - sizes.begin();
  for (std::size_t i = 0; i < sizes.size() && copies[typical].absent(); ++i) {
    if (sizes[i] > 0 && !copies[i].absent()) typical = i;
  }
  const ParameterArrays::Traits& traits = arrays.traits(typical);
  const Storage& storage = storage_at(traits.storage);
  const RuleVariant& rule = settings.variant(traits.group);
  const Tensor& copy = copies[typical];

  const auto plan_trial = [&](const Executor& candidate, Scratch& scratch) -> KernelSpec::Run {
    ParamGroup group{.params = scratch.noise(storage.weights)};
    if (storage.has_master()) group.masters = scratch.noise(storage.master);
    if (!copy.absent()) group.copies = scratch.zeros(copy.type());
    group.state.resize(rule.states.count);
    for (std::vector<Tensor>& state : group.state) state = scratch.zeros(storage.state);
    const auto optimizer = std::make_shared<Optimizer>(
        candidate, std::vector(1, group), settings.rule().name,
        overridden(settings.options(traits.group), {.lr = 1e-3, .state = storage.state}),
        StepOptions{.guard = guard});
    return [optimizer, gradients = scratch.noise(storage.weights)] { optimizer->step(gradients); };
  };

  const std::int64_t values = std::reduce(sizes.begin(), sizes.end());
  const std::int64_t tensors = std::ssize(sizes) - std::ranges::count(sizes, 0);
  const bool overwrites = storage.has_master() || !copy.absent();
  std::string variant = "update";
  for (const int part : {rule.index, traits.storage, static_cast<int>(copy.type()), guard ? 1 : 0})
    variant += ' ' + std::to_string(part);
  return Autotuner::of_process().tune(
      executor, {.name = std::move(name),
                 .variant = std::move(variant),
                 .tensors = tensors,
                 .values = values,
                 .bytes = byte_size(storage.weights, values) + byte_size(storage.master, values) +
                          rule.states.count * byte_size(storage.state, values) +
                          (overwrites ? 2 * values : 0),
                 .is_divisible = tensors > 1 || values > executor.chunk_size(),
                 .prefetches = true,
                 .overwrites = overwrites,
                 .plan_trial = plan_trial});
}

}  // namespace fusedstep::detail
