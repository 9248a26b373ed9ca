#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/cases/step_case.hpp>
#include <fusedstep/suite/cases/step_recipe_case.hpp>

namespace fusedstep::suite {
namespace {

using results::bad_input;

/// Takes the model and the number of workers from the folder of gradients.
void use_gradient_files(StepCaseOptions& options, const JobFacts& job, WorkloadConfig& recipe,
                        Case& definition) {
  const std::string& folder = options.grads.value();
  recipe.gradients = load_cached<GradientFiles>(folder, [&] {
    auto files = std::make_shared<const GradientFiles>(folder);
    files->require_in_range(job.rank, job.ranks);
    return files;
  });
  recipe.model = {recipe.gradients, &recipe.gradients->model()};
  if (options.model != default_model)
    bad_input("give either model or grads, whose files have the shapes");
  options.model.reset();
  definition.reads_gradient_files = true;
  definition.note = recipe.model->note;
  definition.digests = {.shapes = recipe.model->shapes_digest(), .model = recipe.model->digest()};

  ExchangeOptions& exchange = options.exchange;
  const int workers = recipe.gradients->workers();
  if (exchange.workers && *exchange.workers != workers) {
    bad_input("workers is {}, but {} has the gradients of {}", *exchange.workers, folder, workers);
  }
  // The files decide even if groups are given, whose sizes must then add up to their workers.
  if (!exchange.encoding.groups.empty()) exchange.workers = workers;
  definition.worker_source = resolve_workers(exchange, job.ranks, workers);
}

}  // namespace

OptionTable option_table(StepCaseOptions& options) {
  const OptionTable own{
      guard_option(&options.exchange.guard),
      by_column_option(options.exchange),
      {"bucket_splits", as_list(&options.exchange.bucket_splits),
       "Tensors, from 0, that each end a bucket, such as 19,35; changes no result"},
      {grads_option_name, as_input_folder(&options.grads),
       "A folder of real gradients, a safetensors file for each step and worker"}};
  return join_tables({{optimizer_option(options.update), model_option(&options.model)},
                      update_table(options.update),
                      exchange_table(options.exchange),
                      own});
}

Validated<StepCaseOptions> validate(StepCaseOptions options, const JobFacts& job) {
  WorkloadConfig recipe;
  Case definition;
  if (options.grads) {
    use_gradient_files(options, job, recipe, definition);
  } else {
    recipe.model = load_model_for(definition, options.model.value());
    definition.worker_source = resolve_workers(options.exchange, job.ranks);
  }
  recipe.exchange = validate_exchange(options.exchange, Op::allreduce, *recipe.model, job);
  if (!recipe.is_native()) recipe.exchange->options.reduction = Reduction::mean;
  if (recipe.is_native() && recipe.gradients)
    definition.skip_reason =
        "native adds in its own order, so it cannot be checked on given gradients";
  recipe.update = validate_update(options.update, job.seed);
  set_step_workload(definition, recipe);
  return {std::move(options), std::move(definition)};
}

}  // namespace fusedstep::suite
