#include <algorithm>
#include <mutex>

#include <fusedstep/suite/bench/gradient_study.hpp>
#include <fusedstep/suite/bench/step_twin.hpp>
#include <fusedstep/suite/bench/step_workload.hpp>
#include <fusedstep/suite/bench/timer.hpp>

namespace fusedstep::suite {
namespace {

class StepWorkload final : public Workload {
 public:
  StepWorkload(const Job& job, StepRecipe recipe)
      : job_(job), recipe_(std::move(recipe)), inputs_(recipe_, job.options().seed) {
    const std::vector<std::int64_t> sizes = recipe_.model->sizes();
    if (recipe_.exchange) exchange_ = std::make_unique<ExchangePart>(job, *recipe_.exchange, sizes);
    job.ranks().run_or_fail_all([&] {
      std::vector<detail::Traffic> passes;
      if (exchange_) passes = exchange_->carrier().traffic();
      if (recipe_.update) {
        update_ = std::make_unique<UpdatePart>(job.executor(), *recipe_.update, sizes,
                                               exchange_ ? &exchange_->result() : nullptr);
        std::ranges::copy(update_->traffic(), std::back_inserter(passes));
      }
      limit_ = std::make_unique<detail::TrafficLoop>(job.executor(), passes);
    });
  }

  void prepare() override {
    job_.ranks().run_or_fail_all([&] {
      if (update_) update_->set_weights([&](const Slice& slice) { return inputs_.weights(slice); });
    });
    set_gradients(0);
  }

  CheckResult check() override {
    prepare();
    const StepTwin twin(job_, recipe_, inputs_);
    std::string fault;
    for (int step = 0; step < StepTwin::steps; ++step) {
      if (step > 0) set_gradients(step);
      const bool has_gradients = !exchange_ || exchange_->carrier().run_whole();
      if (!update_ || !has_gradients) continue;
      const StepResult result = update_->run();
      if (fault.empty()) fault = twin.fault_in(step, result);
    }
    std::vector<CheckedArray> arrays;
    if (update_) arrays = update_->results();
    if (exchange_) arrays.push_back({"result", exchange_->result().tensors()});

    std::mutex mutex;
    std::map<std::pair<int, std::int64_t>, Deviation> by_slice;
    const auto expected = [&](const Slice& slice) {
      Deviation deviation;
      std::vector<reference::Array> results = twin.results(slice, deviation);
      const std::scoped_lock lock(mutex);
      if (exchange_) by_slice[{slice.tensor, slice.offset}] = deviation;
      return results;
    };
    CheckResult checked =
        check_arrays(job_, arrays, StepTwin::slice_length(recipe_), expected, fault);
    deviation_.emplace();
    for (const auto& [slice, deviation] : by_slice) *deviation_ += deviation;
    return checked;
  }

  void run() override {
    const ExchangeResult result = exchange_ ? exchange_->carrier().run() : ExchangeResult(false);
    if (update_ && !result.skipped_by_host()) update_->run(result.overflow());
  }

  std::map<std::string, TimedOp> companions() override {
    std::map<std::string, TimedOp> all;
    all["limit"] = {"same-traffic loop", [this] { limit_->run(); }};
    if (!exchange_) {
      if (job_.all_on_host()) all["baseline"] = update_->portable();
      // All ranks time the same contenders.
      const std::optional<TimedOp> plain = update_->plain_cuda();
      if (job_.ranks().max(plain ? 0 : 1) == 0) all["baseline"] = *plain;
    } else if (const std::optional<TimedOp> theirs = exchange_->baseline()) {
      all["baseline"] = !update_ ? *theirs : TimedOp{theirs->name, [this, exchange = theirs->run] {
                                                       exchange();
                                                       update_->run();
                                                     }};
    }
    return all;
  }

  void add_figures(double seconds, results::CaseResult& result) override {
    auto& metrics = result.metrics;
    const auto traffic = static_cast<double>(limit_->bytes());
    metrics["memory_traffic"] = {traffic, "B", "lower"};
    if (update_) {
      metrics["bandwidth"] = {traffic / seconds, "B/s", "higher"};
      metrics["state_bytes"] = {static_cast<double>(update_->state_bytes()), "B", "lower"};
    } else {
      add_bandwidths(seconds, result);
    }
    if (!exchange_) return;
    exchange_->add_figures(seconds, result);
    if (update_) {
      const auto samples = time_in_turns(job_, {{"update", [this] { update_->run(); }}}, {3, 1, 1});
      metrics["update_time"] = {results::median(samples[0]), "s", "lower"};
    }
    if (recipe_.gradients) {
      limit_.reset();  // It refers to residuals that the study replaces.
      study_gradients(job_, recipe_, *exchange_, [this](int step) { set_gradients(step); }, result);
    } else if (deviation_) {
      Deviation all;
      for (const Deviation& share : detail::gather(*job_.ranks().transport(), *deviation_))
        all += share;
      metrics["error"] = {all.relative(), "1", "lower"};
    }
  }

 private:
  /// As nccl-tests defines them.
  void add_bandwidths(double seconds, results::CaseResult& result) const {
    const ExchangeRecipe& exchange = recipe_.exchange.value();
    const double algbw =
        static_cast<double>(byte_size(exchange.options.type, recipe_.model->values())) / seconds;
    result.metrics["algbw"] = result.metrics["bandwidth"] = {algbw, "B/s", "higher"};
    if (exchange.is_codec_alone()) return;
    const double others = 1 - 1.0 / job_.ranks().size();
    const double rounds = is_sharded(exchange.op) ? 1 : 2;
    const double factor = exchange.op == Op::broadcast ? 1 : rounds * others;
    result.metrics["busbw"] = {algbw * factor, "B/s", "higher"};
  }

  void set_gradients(int step) const {
    const WorkerRange workers = exchange_ ? exchange_->workers() : WorkerRange{0, 1};
    job_.ranks().run_or_fail_all([&] {
      for (int local = 0; local < workers.count; ++local) {
        fill_tensors(job_.executor(),
                     exchange_ ? exchange_->gradients(local).tensors() : update_->gradients(),
                     [&](const Slice& slice) {
                       return inputs_.gradient(step, workers.first + local, slice);
                     });
      }
    });
  }

  const Job& job_;
  StepRecipe recipe_;
  StepInputs inputs_;
  std::unique_ptr<ExchangePart> exchange_;
  std::unique_ptr<UpdatePart> update_;
  std::unique_ptr<detail::TrafficLoop> limit_;
  std::optional<Deviation> deviation_;  ///< Of the slices that this rank has checked.
};

}  // namespace

double step_bytes_needed(const Job& job, const StepRecipe& recipe) {
  constexpr double per_tensor = 256;  // In each array: its padding, and rows in tables.
  double bytes = 100e6;               // Wire buffers, and the check's batches.
  double arrays =
      recipe.update ? UpdatePart::arrays_needed(*recipe.update, recipe.exchange.has_value()) : 0;
  if (recipe.exchange) {
    // A study copies the residuals, which are less than half.
    arrays +=
        ExchangePart::arrays_needed(job.ranks(), *recipe.exchange) * (recipe.gradients ? 1.5 : 1);
    // Of every worker, the pipeline holds a few blocks, and each thread of the check a few slices.
    const AllReduceOptions& options = recipe.exchange->options;
    const std::int64_t longest = std::ranges::max(recipe.model->sizes());
    const std::int64_t values =
        10 * std::min(std::max<std::int64_t>(ExchangeTwin::longest_block(options), 1024), longest) +
        3 * std::min(StepTwin::slice_length(recipe), longest) * job.placement().threads;
    bytes += static_cast<double>(byte_size(options.type, values)) * options.workers;
  }
  const double array_bytes = static_cast<double>(recipe.model->values()) * sizeof(float) +
                             static_cast<double>(recipe.model->tensors.size()) * per_tensor;
  return bytes + 1.01 * arrays * array_bytes;
}

std::unique_ptr<Workload> make_step_workload(const Job& job, const StepRecipe& recipe) {
  return std::make_unique<StepWorkload>(job, recipe);
}

}  // namespace fusedstep::suite
