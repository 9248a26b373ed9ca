#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/suite/bench/exchange_metrics.hpp>
#include <fusedstep/suite/bench/exchange_op.hpp>
#include <fusedstep/suite/bench/gradient_study.hpp>
#include <fusedstep/suite/bench/model_weights.hpp>
#include <fusedstep/suite/bench/native_step.hpp>
#include <fusedstep/suite/bench/source_gradients.hpp>
#include <fusedstep/suite/bench/tensor_workload.hpp>

namespace fusedstep::suite {
namespace {

/// The `step` command: `DistributedOptimizer::step`, with one sample for each worker.
class DistributedStepWorkload final : public TensorWorkload {
 public:
  DistributedStepWorkload(const Job& job, const WorkloadConfig& given)
      : TensorWorkload(job, given),
        exchange_(config().exchange.value()),
        weights_(job, config(), inputs()),
        optimizer_(make_optimizer()),
        sources_(job, config(), inputs()) {
    batches_.reserve(sources_.arenas().size());
    for (const Arena& source : sources_.arenas())
      batches_.push_back({.gradients = source.tensors()});
  }

  void run() override { optimizer_->step(batches_); }

  std::map<std::string, TimedOp> interleaved_ops() override {
    // The limit and the baseline reuse the optimizer's own arrays, which it shows after a step.
    if (optimizer_->mean_gradients().empty()) run();
    const std::span<const Tensor> means = optimizer_->mean_gradients();
    const std::span<const Tensor> gradients = optimizer_->applied_gradients();

    // With `exact`, the guard checks the gradients in the same pass that sends them.
    const bool reads_twice = exchange_.options.guard && find_codec(exchange_.options.codec).lossy;
    std::vector<detail::Traffic> passes = exchange_traffic({.read = flat_views(sources_.arenas()),
                                                            .written = flat_view(means),
                                                            .collective = &optimizer_->exchange(),
                                                            .guard = reads_twice});
    std::ranges::move(weights_.traffic(optimizer_->inner(), gradients, means),
                      std::back_inserter(passes));
    job().ranks().run_or_fail_all([&] {
      baseline_ = std::make_unique<NativeStep>(job(), exchange_, sources_.arenas(), means,
                                               gradients, optimizer_->inner());
    });
    return {{"limit", make_limit(passes)}, {"baseline", {"native", [this] { baseline_->run(); }}}};
  }

  Choices choices() const override { return optimizer_->choices(); }

  void add_metrics(double seconds, results::CaseResult& result) override {
    add_memory_metrics(&optimizer_->inner(), seconds, result);
    optimizer_->time_phases(true);
    add_exchange_metrics(
        job(), config(), &optimizer_->exchange(), seconds, [this] { return run_profiled(); },
        result);
    if (!config().gradients) {
      add_error_metric(result);
      return;
    }
    // The study starts from residuals of zero, in the memory that this frees.
    baseline_.reset();
    optimizer_.reset();
    study_gradients(job(), config(), sources_, result);
  }

 private:
  /// The optimizer is built before the gradients are allocated, since broadcasting 16-bit weights
  /// takes an fp32 array for a while.
  std::unique_ptr<DistributedOptimizer> make_optimizer() const {
    Optimizer inner = weights_.make_optimizer();
    const Strategy strategy{.exchange = exchange_.options, .exchange_type = DataType::f32};
    const std::shared_ptr<Transport>& transport = job().transport(exchange_.transport);
    // The constructor allocates between collective calls, so a rank that fails there cannot tell
    // the others.
    return job().ranks().run_or_abort([&] {
      return std::make_unique<DistributedOptimizer>(std::move(inner), transport, strategy);
    });
  }

  void load_gradients(int step) override { sources_.load(step); }

  std::optional<StepResult> run_for_check() override {
    run();
    return optimizer_->last().update;
  }

  std::vector<CheckedArray> checked_arrays() const override {
    std::vector<CheckedArray> arrays = weights_.checked_arrays(optimizer_->inner());
    const std::span<const Tensor> means = optimizer_->mean_gradients();
    arrays.push_back({"result", {means.begin(), means.end()}});
    return arrays;
  }

  TimeBreakdown run_profiled() {
    const PhaseTimes before = optimizer_->phase_times();
    run();
    const PhaseTimes after = optimizer_->phase_times();
    return {.stages = optimizer_->exchange().stage_times(),
            .exchange = (after.encode + after.wait) - (before.encode + before.wait),
            .update = after.update - before.update};
  }

  const ExchangeConfig& exchange_;
  ModelWeights weights_;
  std::unique_ptr<DistributedOptimizer> optimizer_;
  SourceGradients sources_;
  std::vector<WorkerBatch> batches_;
  std::unique_ptr<NativeStep> baseline_;
};

}  // namespace

std::unique_ptr<Workload> make_distributed_step_workload(const Job& job,
                                                         const WorkloadConfig& config) {
  return std::make_unique<DistributedStepWorkload>(job, config);
}

}  // namespace fusedstep::suite
