#include <algorithm>

#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/reference/comm/all_reduce.hpp>
#include <fusedstep/reference/optim/optimizer.hpp>
#include <fusedstep/suite/bench/step_workload.hpp>
#include <fusedstep/suite/models/synthetic.hpp>

namespace fusedstep::suite {
namespace {

/// Each has fresh gradients. The later ones show whether state and residuals carry over.
constexpr int checked_steps = 3;

class StepWorkload final : public Workload {
 public:
  StepWorkload(const Job& job, StepRecipe recipe) : job_(job), recipe_(std::move(recipe)) {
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
      if (!update_) return;
      fill_tensors(job_.executor(), update_->weights(),
                   [&](const Slice& slice, std::span<float> out) { make_weights(slice, out); });
    });
    set_gradients(0);
  }

  Verdict check() override {
    prepare();
    for (int step = 0; step < checked_steps; ++step) {
      if (step > 0) set_gradients(step);
      run();
    }
    std::vector<CheckedArray> arrays;
    if (update_) arrays = update_->results();
    if (exchange_) arrays.push_back({"result", exchange_->result().tensors()});
    return check_arrays(job_, arrays, slice_length(),
                        [&](const Slice& slice) { return twin(slice); });
  }

  void run() override {
    const bool has_gradients = !exchange_ || exchange_->run();
    if (update_ && has_gradients) update_->run();
  }

  std::map<std::string, Contender> companions() override {
    std::map<std::string, Contender> all;
    all["limit"] = {"same-traffic loop", [this] { limit_->run(); }};
    if (!job_.all_on_host() || is_native()) return all;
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
    if (const auto sent = exchange_ ? exchange_->bytes_sent() : std::nullopt) {
      all["wire_bytes"] = {static_cast<double>(*sent), "B", "lower"};
    }
    return all;
  }

 private:
  bool is_native() const { return recipe_.exchange && recipe_.exchange->native; }

  /// Whole blocks, and the fewer the more workers' gradients the twin must hold.
  std::int64_t slice_length() const {
    if (!recipe_.exchange) return 16384;
    const AllReduceOptions& options = recipe_.exchange->options;
    return std::int64_t{find_codec(options.codec).block} * std::clamp(256 / options.workers, 1, 16);
  }

  void make_weights(const Slice& slice, std::span<float> out) const {
    if (recipe_.model->read_weights) {
      recipe_.model->read_weights(slice.tensor, slice.offset, out);
    } else {
      fill_random({job_.options().seed, Purpose::weights, slice.tensor}, slice.offset, out);
    }
  }

  void make_gradient(int step, int worker, const Slice& slice, std::span<float> out) const {
    // The native all-reduce adds in its own order, so it is given values for which none matters.
    const Purpose purpose = is_native() ? Purpose::coarse_gradients : Purpose::gradients;
    fill_random({job_.options().seed, purpose, slice.tensor, step, worker}, slice.offset, out);
  }

  void set_gradients(int step) const {
    const WorkerRange workers = exchange_ ? exchange_->workers() : WorkerRange{0, 1};
    for (int local = 0; local < workers.count; ++local) {
      fill_tensors(job_.executor(),
                   exchange_ ? exchange_->gradients(local).tensors() : update_->gradients(),
                   [&](const Slice& slice, std::span<float> out) {
                     make_gradient(step, workers.first + local, slice, out);
                   });
    }
  }

  /// One step's gradient for a slice, as the reference would hand it to the optimizer.
  reference::Gradients twin_gradient(int step, const Slice& slice,
                                     std::optional<reference::AllReduce>& exchange) const {
    std::vector<reference::Worker> workers(recipe_.exchange ? recipe_.exchange->options.workers
                                                            : 1);
    for (int worker = 0; worker < std::ssize(workers); ++worker) {
      reference::Values gradient(slice.count);
      make_gradient(step, worker, slice, gradient);
      workers[worker].gradients.emplace_back(std::move(gradient));
    }
    if (!exchange) return std::move(workers[0].gradients);
    return exchange->run(std::move(workers)).value();
  }

  /// The checked steps of one slice, by the reference, in the order of `check`'s arrays.
  std::vector<reference::Values> twin(const Slice& slice) const {
    std::optional<reference::AllReduce> exchange;
    if (recipe_.exchange) {
      const AllReduceOptions& options = recipe_.exchange->options;
      exchange.emplace(options.codec, options.reduction == Reduction::mean, options.guard);
    }
    std::vector<reference::Parameter> parameters;
    if (const auto& update = recipe_.update) {
      parameters.push_back({reference::Values(slice.count),
                            resolve_settings(find_rule(update->rule), update->options)});
      make_weights(slice, parameters[0].weights);
    }

    reference::Gradients gradient;
    for (int step = 0; step < checked_steps; ++step) {
      gradient = twin_gradient(step, slice, exchange);
      if (const auto& update = recipe_.update)
        optimizer_step(update->rule, parameters, gradient, update->guard);
    }

    std::vector<reference::Values> arrays;
    for (reference::Parameter& parameter : parameters) {
      arrays = std::move(parameter.state);
      arrays.insert(arrays.begin(), std::move(parameter.weights));
    }
    if (exchange) arrays.push_back(std::move(gradient[0]).value());
    return arrays;
  }

  const Job& job_;
  StepRecipe recipe_;
  std::unique_ptr<ExchangePart> exchange_;
  std::unique_ptr<UpdatePart> update_;
  std::unique_ptr<detail::TrafficLoop> limit_;
};

/// An upper estimate.
double memory_needed(const Job& job, const StepRecipe& recipe) {
  constexpr double per_tensor = 256;  // In each array: its padding, and rows in tables.
  double bytes = 100e6;               // Wire buffers, and the check's batches.
  double arrays = recipe.update ? UpdatePart::arrays_needed(*recipe.update) : 0;
  if (recipe.exchange) {
    // The result is the update's gradient.
    arrays += ExchangePart::arrays_needed(job.ranks(), *recipe.exchange) - (recipe.update ? 1 : 0);
    // Each slot of the pipeline, and each thread of the check, holds a few blocks of every worker.
    const AllReduceOptions& options = recipe.exchange->options;
    const double blocks = 10 + 3 * job.placement().threads;
    bytes += blocks * options.workers * find_codec(options.codec).block * sizeof(float);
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
