#include <algorithm>

#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/suite/bench/step_twin.hpp>
#include <fusedstep/suite/bench/step_workload.hpp>

namespace fusedstep::suite {
namespace {

class StepWorkload final : public Workload {
 public:
  StepWorkload(const Job& job, StepRecipe recipe)
      : job_(job), recipe_(std::move(recipe)), inputs_(recipe_, job.options().seed) {
    const std::vector<std::int64_t> sizes = recipe_.model->sizes();
    if (recipe_.exchange) exchange_ = std::make_unique<ExchangePart>(job, *recipe_.exchange, sizes);
    job.ranks().agree([&] {
      std::vector<detail::Traffic> passes;
      if (exchange_) passes = exchange_->traffic();
      if (recipe_.update) {
        update_ = std::make_unique<UpdatePart>(job.executor(), *recipe_.update, sizes,
                                               exchange_ ? &exchange_->result() : nullptr);
        std::ranges::copy(update_->traffic(), std::back_inserter(passes));
      }
      limit_ = std::make_unique<detail::TrafficLoop>(job.executor(), passes);
    });
  }

  void prepare() override {
    job_.ranks().agree([&] {
      if (update_) update_->set_weights([&](const Slice& slice) { return inputs_.weights(slice); });
    });
    set_gradients(0);
  }

  Verdict check() override {
    prepare();
    const StepTwin twin(job_, recipe_, inputs_);
    std::string fault;
    for (int step = 0; step < StepTwin::steps; ++step) {
      if (step > 0) set_gradients(step);
      const std::optional<StepResult> result = take_step();
      if (result && fault.empty()) fault = twin.fault_in(step, *result);
    }
    std::vector<CheckedArray> arrays;
    if (update_) arrays = update_->results();
    if (exchange_) arrays.push_back({"result", exchange_->result().tensors()});
    return check_arrays(
        job_, arrays, StepTwin::slice_length(recipe_),
        [&](const Slice& slice) { return twin.results(slice); }, fault);
  }

  void run() override { take_step(); }

  std::map<std::string, Contender> companions() override {
    std::map<std::string, Contender> all;
    all["limit"] = {"same-traffic loop", [this] { limit_->run(); }};
    if (!job_.all_on_host() || recipe_.is_native()) return all;
    const auto native = [this] {
      exchange_->run_native();
      if (update_) update_->run();
    };
    all["baseline"] = exchange_ ? Contender{"native", native} : update_->portable();
    return all;
  }

  std::map<std::string, results::Metric> metrics(double seconds) const override {
    const auto traffic = static_cast<double>(limit_->bytes());
    const double message = static_cast<double>(recipe_.model->values()) * sizeof(float);
    std::map<std::string, results::Metric> all{
        {"memory_traffic", {traffic, "B", "lower"}},
        {"bandwidth", {(update_ ? traffic : message) / seconds, "B/s", "higher"}}};
    if (update_) all["state_bytes"] = {static_cast<double>(update_->state_bytes()), "B", "lower"};
    if (const auto sent = exchange_ ? exchange_->bytes_sent() : std::nullopt) {
      all["wire_bytes"] = {static_cast<double>(*sent), "B", "lower"};
    }
    return all;
  }

 private:
  std::optional<StepResult> take_step() {
    const bool has_gradients = !exchange_ || exchange_->run();
    return update_ && has_gradients ? std::optional(update_->run()) : std::nullopt;
  }

  void set_gradients(int step) const {
    const WorkerRange workers = exchange_ ? exchange_->workers() : WorkerRange{0, 1};
    for (int local = 0; local < workers.count; ++local) {
      fill_tensors(
          job_.executor(), exchange_ ? exchange_->gradients(local).tensors() : update_->gradients(),
          [&](const Slice& slice) { return inputs_.gradient(step, workers.first + local, slice); });
    }
  }

  const Job& job_;
  StepRecipe recipe_;
  StepInputs inputs_;
  std::unique_ptr<ExchangePart> exchange_;
  std::unique_ptr<UpdatePart> update_;
  std::unique_ptr<detail::TrafficLoop> limit_;
};

/// An upper estimate.
double memory_needed(const Job& job, const StepRecipe& recipe) {
  constexpr double per_tensor = 256;  // In each array: its padding, and rows in tables.
  double bytes = 100e6;               // Wire buffers, and the check's batches.
  double arrays =
      recipe.update ? UpdatePart::arrays_needed(*recipe.update, recipe.exchange.has_value()) : 0;
  if (recipe.exchange) {
    arrays += ExchangePart::arrays_needed(job.ranks(), *recipe.exchange);
    // Of every worker, the pipeline holds a few blocks, and each thread of the check a few slices.
    const AllReduceOptions& options = recipe.exchange->options;
    const std::int64_t values = 10 * std::int64_t{find_codec(options.codec).block} +
                                3 * StepTwin::slice_length(recipe) * job.placement().threads;
    bytes += static_cast<double>(values) * options.workers * sizeof(float);
  }
  const double array_bytes = static_cast<double>(recipe.model->values()) * sizeof(float) +
                             static_cast<double>(recipe.model->tensors.size()) * per_tensor;
  return bytes + 1.01 * arrays * array_bytes;
}

}  // namespace

void define_step_workload(const Job& job, const StepRecipe& recipe, Case& definition) {
  definition.memory_bytes = memory_needed(job, recipe);
  if (recipe.update) definition.params["shapes"] = recipe.model->shapes_digest();
  if (!recipe.model->modified.empty()) definition.params["model_modified"] = recipe.model->modified;
  definition.note = recipe.model->note;
  definition.allocate = [&job, recipe] { return std::make_unique<StepWorkload>(job, recipe); };
}

}  // namespace fusedstep::suite
