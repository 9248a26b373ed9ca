#include <fusedstep/suite/bench/exchange_metrics.hpp>
#include <fusedstep/suite/bench/exchange_op.hpp>
#include <fusedstep/suite/bench/source_gradients.hpp>
#include <fusedstep/suite/bench/tensor_workload.hpp>
#include <fusedstep/suite/bench/timer.hpp>

namespace fusedstep::suite {
namespace {

/// The `comm` command: one collective, or a codec by itself, out of place.
class CommWorkload final : public TensorWorkload {
 public:
  CommWorkload(const Job& job, const WorkloadConfig& given)
      : TensorWorkload(job, given),
        exchange_(config().exchange.value()),
        result_(allocate_result(job, config())),
        sources_(job, config(), inputs()),
        op_(make_exchange_op(job, exchange_, sources_.arenas(), result_)) {}

  void run() override { op_->run(); }

  std::map<std::string, TimedOp> interleaved_ops() override {
    std::map<std::string, TimedOp> all{{"limit", make_limit(op_->traffic())}};
    const std::vector<Tensor>& shards = result_.tensors();
    if (exchange_.native ||
        !has_native_call(exchange_.op, shards[0].type(), std::ssize(shards), shards[0].size()))
      return all;
    baseline_config_ = exchange_.uncompressed();
    baseline_config_.native = true;
    baseline_ = make_exchange_op(job(), baseline_config_, sources_.arenas(), result_);
    all["baseline"] = {"native", [this] { baseline_->run(); }};
    return all;
  }

  /// A collective between ranks is timed as in nccl-tests. A fence and a barrier for each call
  /// would take longer than a short message.
  bool is_timed_back_to_back() const override {
    return job().ranks().size() > 1 && !exchange_.is_codec_alone();
  }

  Choices choices() const override { return op_->choices(); }

  void add_metrics(double seconds, results::CaseResult& result) override {
    add_memory_metrics(nullptr, seconds, result);
    add_bandwidths(seconds, result);
    Collective* const collective = op_->collective();
    if (collective != nullptr) collective->time_stages(true);
    const auto run_profiled = [&] {
      TimeBreakdown times{.exchange = seconds_of(job().executor(), [&] { op_->run(); })};
      if (collective != nullptr) times.stages = collective->stage_times();
      return times;
    };
    add_exchange_metrics(job(), config(), collective, seconds, run_profiled, result);
    add_error_metric(result);
  }

 private:
  void load_gradients(int step) override { sources_.load(step); }

  std::optional<StepResult> run_for_check() override {
    op_->run_for_check();
    return std::nullopt;
  }

  std::vector<CheckedArray> checked_arrays() const override {
    return {{"result", result_.tensors()}};
  }

  /// Adds `algbw` and `busbw` as nccl-tests defines them.
  void add_bandwidths(double seconds, results::CaseResult& result) const {
    const double algbw =
        static_cast<double>(byte_size(exchange_.options.type, config().model->values())) / seconds;
    result.metrics["algbw"] = result.metrics["bandwidth"] = {algbw, "B/s", "higher"};
    if (exchange_.is_codec_alone()) return;
    const double others = 1 - 1.0 / job().ranks().size();
    const double rounds = is_sharded(exchange_.op) ? 1 : 2;
    const double factor = exchange_.op == Op::broadcast ? 1 : rounds * others;
    result.metrics["busbw"] = {algbw * factor, "B/s", "higher"};
  }

  const ExchangeConfig& exchange_;
  ExchangeConfig baseline_config_;
  Arena result_;
  SourceGradients sources_;
  std::unique_ptr<ExchangeOp> op_, baseline_;
};

}  // namespace

std::unique_ptr<Workload> make_comm_workload(const Job& job, const WorkloadConfig& config) {
  return std::make_unique<CommWorkload>(job, config);
}

}  // namespace fusedstep::suite
