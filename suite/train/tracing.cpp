#include <utility>

#include <fusedstep/suite/train/agreement.hpp>
#include <fusedstep/suite/train/tracing.hpp>

namespace fusedstep::suite {
namespace {

/// Collective. Returns what an existing trace must match for this training to continue it. Only
/// rank 0 gets the digests.
results::TraceResumption resumption_of(const Job& job, Trainer& trainer,
                                       CheckpointPolicy& checkpoints) {
  // Every training records these in one spelling, and a resumed one cannot change them. Paths are
  // not among them, since models and data are known by their digests.
  results::TraceResumption from{
      .step = trainer.steps_done(),
      .fixed_settings = {"seed", "data_digest", "model_digest", "shapes", "batch", "lr", "schedule",
                         "warmup_steps", "optimizer", "codec", "workers", "exact_steps", "async",
                         "distribute_after_samples"}};
  const auto add_digests = [&] {
    job.ranks().on_root(
        [&] { from.digests.push_back(digests_of(job.executor(), trainer.digest_tensors())); });
  };
  add_digests();
  if (trainer.recipe().strategy.asynchronous) {
    // If the earlier launch ended at this step, its last line includes the gradient in flight.
    trainer.finish();
    add_digests();
    checkpoints.resume(trainer);
  }
  return from;
}

}  // namespace

std::optional<results::TraceWriter> open_trace(const Job& job, const std::string& path,
                                               boost::json::object params, Trainer& trainer,
                                               CheckpointPolicy* resumed_by) {
  std::optional<results::TraceResumption> from;
  if (resumed_by != nullptr) from = resumption_of(job, trainer, *resumed_by);
  std::optional<results::TraceWriter> trace;
  job.ranks().on_root([&] {
    params["seed"] = std::to_string(job.options().seed);
    std::vector<std::string> names;
    for (const ModelTensor& tensor : trainer.recipe().model->tensors) names.push_back(tensor.name);
    trace.emplace(path, params, names, from);
  });
  return trace;
}

}  // namespace fusedstep::suite
