#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/suite/bench/model_weights.hpp>
#include <fusedstep/suite/bench/plain_cuda.hpp>
#include <fusedstep/suite/bench/tensor_workload.hpp>

namespace fusedstep::suite {
namespace {

/// The `optim` command: one step of an `Optimizer`, on every rank at once.
class OptimWorkload final : public TensorWorkload {
 public:
  OptimWorkload(const Job& job, const WorkloadConfig& given)
      : TensorWorkload(job, given),
        update_(config().update.value()),
        weights_(job, config(), inputs()),
        gradients_(weights_.allocate("gradients", update_.type)),
        optimizer_(weights_.make_optimizer()) {}

  void run() override { optimizer_.step(gradients_); }

  std::map<std::string, TimedOp> interleaved_ops() override {
    std::map<std::string, TimedOp> all{
        {"limit", make_limit(weights_.traffic(optimizer_, gradients_))}};
    if (job().all_on_host()) all["baseline"] = without_simd();
    // All ranks must time the same operations.
    if (job().ranks().max(has_plain_cuda() ? 0 : 1) == 0) all["baseline"] = plain_cuda();
    return all;
  }

  Choices choices() const override { return optimizer_.choices(); }

  void add_metrics(double seconds, results::CaseResult& result) override {
    add_memory_metrics(&optimizer_, seconds, result);
  }

 private:
  void load_gradients(int step) override {
    job().ranks().run_or_fail_all([&] {
      fill_tensors(job().executor(), gradients_,
                   [&](const Slice& slice) { return inputs().gradient(step, 0, slice); });
    });
  }

  std::optional<StepResult> run_for_check() override { return optimizer_.step(gradients_); }

  std::vector<CheckedArray> checked_arrays() const override {
    return weights_.checked_arrays(optimizer_);
  }

  /// The baseline on a CPU: the same arrays through the kernels without explicit SIMD.
  TimedOp without_simd() const {
    const auto plain =
        std::make_shared<Optimizer>(job().executor().with_tuning({.simd = "portable"}),
                                    std::vector(1, weights_.group_with_state(optimizer_)),
                                    update_.rule, update_.options, update_.step);
    const bool on_kokkos = job().kernel_launcher() == KernelLauncher::kokkos;
    return {on_kokkos ? "plain Kokkos" : "plain OpenMP",
            [this, plain] { plain->step(gradients_); }};
  }

  /// The CUDA baseline exists only for fp32 AdamW on arenas, with no other feature turned on.
  bool has_plain_cuda() const {
    return detail::is_cuda(job().executor()) && update_.rule == "adamw" &&
           !update_.settings().amsgrad && !update_.step.guard && update_.type == DataType::f32 &&
           optimizer_.state(0).front().type() == DataType::f32 && !update_.copy &&
           !update_.separate;
  }

  TimedOp plain_cuda() const {
    const FlatAdamW arrays{.gradients = spanning(gradients_),
                           .weights = spanning(optimizer_.params()),
                           .means = spanning(optimizer_.state(0)),
                           .squares = spanning(optimizer_.state(1))};
    return {"plain CUDA",
            [this, arrays, settings = update_.settings(), step = std::int64_t{0}]() mutable {
              plain_cuda_adamw(job().executor(), arrays, settings, ++step);
            }};
  }

  const UpdateConfig& update_;
  ModelWeights weights_;
  std::vector<Tensor> gradients_;
  Optimizer optimizer_;
};

}  // namespace

std::unique_ptr<Workload> make_optim_workload(const Job& job, const WorkloadConfig& config) {
  return std::make_unique<OptimWorkload>(job, config);
}

}  // namespace fusedstep::suite
