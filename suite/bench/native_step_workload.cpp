#include <fusedstep/suite/bench/exchange_metrics.hpp>
#include <fusedstep/suite/bench/exchange_op.hpp>
#include <fusedstep/suite/bench/model_weights.hpp>
#include <fusedstep/suite/bench/native_step.hpp>
#include <fusedstep/suite/bench/source_gradients.hpp>
#include <fusedstep/suite/bench/tensor_workload.hpp>
#include <fusedstep/suite/bench/timer.hpp>

namespace fusedstep::suite {
namespace {

/// `step --codec native`.
class NativeStepWorkload final : public TensorWorkload {
 public:
  NativeStepWorkload(const Job& job, const WorkloadConfig& given)
      : TensorWorkload(job, given),
        weights_(job, config(), inputs()),
        optimizer_(weights_.make_optimizer()),
        sources_(job, config(), inputs()),
        sums_(allocate_result(job, config())),
        gradients_(given.update.value().type == DataType::f32
                       ? sums_.tensors()
                       : weights_.allocate("gradients", given.update.value().type)) {
    job.ranks().run_or_fail_all([&] {
      step_ = std::make_unique<NativeStep>(job, config().exchange.value(), sources_.arenas(),
                                           sums_.tensors(), gradients_, optimizer_);
    });
  }

  void run() override { step_->run(); }

  std::map<std::string, TimedOp> interleaved_ops() override {
    std::vector<detail::Traffic> passes =
        exchange_traffic({.read = flat_views(sources_.arenas()), .written = sums_.flat()});
    std::ranges::move(weights_.traffic(optimizer_, gradients_, sums_.tensors()),
                      std::back_inserter(passes));
    return {{"limit", make_limit(passes)}};
  }

  Choices choices() const override { return optimizer_.choices(); }

  void add_metrics(double seconds, results::CaseResult& result) override {
    add_memory_metrics(&optimizer_, seconds, result);
    const auto run_profiled = [&] {
      return TimeBreakdown{.exchange = seconds_of(job().executor(), [&] { step_->exchange(); }),
                           .update = seconds_of(job().executor(), [&] { step_->update(); })};
    };
    add_exchange_metrics(job(), config(), nullptr, seconds, run_profiled, result);
    add_error_metric(result);
  }

 private:
  void load_gradients(int step) override { sources_.load(step); }
  std::optional<StepResult> run_for_check() override { return step_->run(); }

  std::vector<CheckedArray> checked_arrays() const override {
    std::vector<CheckedArray> arrays = weights_.checked_arrays(optimizer_);
    arrays.push_back({"result", sums_.tensors()});
    return arrays;
  }

  ModelWeights weights_;
  Optimizer optimizer_;
  SourceGradients sources_;
  Arena sums_;
  std::vector<Tensor> gradients_;
  std::unique_ptr<NativeStep> step_;
};

}  // namespace

std::unique_ptr<Workload> make_native_step_workload(const Job& job, const WorkloadConfig& config) {
  return std::make_unique<NativeStepWorkload>(job, config);
}

}  // namespace fusedstep::suite
