#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/cases/set_workload.hpp>
#include <fusedstep/suite/cases/step_case.hpp>

namespace fusedstep::suite {
namespace {

using results::bad_input;

/// Takes the model and the number of workers from the folder of gradients.
void use_gradient_files(StepCaseOptions& options, const JobFacts& job, WorkloadConfig& config,
                        Case& definition) {
  const std::string& folder = options.grads.value();
  config.gradients = load_cached<GradientFiles>(folder, [&] {
    auto files = std::make_shared<const GradientFiles>(folder);
    files->require_in_range(job.rank, job.ranks);
    return files;
  });
  config.model = {config.gradients, &config.gradients->model()};
  if (options.model != default_model)
    bad_input("give either model or grads, whose files have the shapes");
  options.model.reset();
  definition.reads_gradient_files = true;
  definition.note = config.model->note;
  definition.digests = {.shapes = config.model->shapes_digest(), .model = config.model->digest()};

  ExchangeOptions& exchange = options.exchange;
  const int workers = config.gradients->workers();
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
  WorkloadConfig config;
  Case definition;
  if (options.grads) {
    use_gradient_files(options, job, config, definition);
  } else {
    config.model = load_model_for(definition, options.model.value());
    definition.worker_source = resolve_workers(options.exchange, job.ranks);
  }
  config.exchange = validate_exchange(options.exchange, Op::allreduce, *config.model, job);
  if (!config.is_native()) config.exchange->options.reduction = Reduction::mean;
  if (config.is_native() && config.gradients)
    definition.skip_reason =
        "native adds in its own order, so it cannot be checked on given gradients";
  config.update = validate_update(options.update, job.seed);
  set_workload(definition, config);
  return {std::move(options), std::move(definition)};
}

}  // namespace fusedstep::suite
