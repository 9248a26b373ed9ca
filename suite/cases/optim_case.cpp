#include <array>

#include <fusedstep/suite/cases/optim_case.hpp>
#include <fusedstep/suite/cases/set_workload.hpp>

namespace fusedstep::suite {
namespace {

constexpr auto tensor_layouts = std::to_array<Choice<TensorLayout>>(
    {{"arena", TensorLayout::arena}, {"separate", TensorLayout::separate}});

}  // namespace

OptionTable option_table(OptimOptions& options) {
  const Option layout{"layout", as_choice(&options.layout, tensor_layouts, "layout"),
                      "arena, or separate for tensors allocated one by one and unaligned"};
  return join_tables({{optimizer_option(options.update), model_option(&options.model)},
                      update_table(options.update),
                      {guard_option(&options.guard), layout}});
}

Validated<OptimOptions> validate(OptimOptions options, const JobFacts& job) {
  UpdateConfig update = validate_update(options.update, job.seed);
  // Clipping and a dynamic loss scale have turned the guard on already.
  options.guard = update.step.guard = options.guard || update.step.guard;
  update.separate = options.layout == TensorLayout::separate;
  Case definition;
  const auto model = load_model_for(definition, options.model);
  set_workload(definition, {.model = model, .update = update});
  return {std::move(options), std::move(definition)};
}

}  // namespace fusedstep::suite
