#include <mutex>

#include <fusedstep/kernels/limits/stores.hpp>
#include <fusedstep/suite/bench/step_twin.hpp>
#include <fusedstep/suite/bench/tensor_workload.hpp>

namespace fusedstep::suite {

TensorWorkload::TensorWorkload(const Job& job, WorkloadConfig config)
    : job_(job), config_(std::move(config)), inputs_(config_, job.options().seed) {}

CheckResult TensorWorkload::check() {
  const StepTwin twin(job_, config_, inputs_);
  std::string fault;
  for (int step = 0; step < StepTwin::steps; ++step) {
    load_gradients(step);
    const std::optional<StepResult> update = run_for_check();
    if (update && fault.empty()) fault = twin.fault_in(step, *update);
  }

  // Threads check the slices in any order. The errors are added in the order of the slices, so that
  // their sum does not depend on that.
  std::mutex mutex;
  std::map<std::pair<int, std::int64_t>, SquaredError> errors;
  const auto expected = [&](const Slice& slice) {
    SquaredError error;
    std::vector<reference::Array> results = twin.results(slice, error);
    const std::scoped_lock lock(mutex);
    if (config_.exchange) errors[{slice.tensor, slice.offset}] = error;
    return results;
  };
  CheckResult checked =
      check_arrays(job_, checked_arrays(), StepTwin::slice_length(config_), expected, fault);
  error_.emplace();
  for (const auto& [slice, error] : errors) *error_ += error;
  return checked;
}

TimedOp TensorWorkload::make_limit(std::span<const detail::Traffic> passes) {
  detail::StoreTimes times;
  job_.ranks().run_or_fail_all([&] { times = detail::time_stores(job_.executor(), passes); });
  const bool streams = detail::limit_streams(detail::gather(*job_.ranks().transport(), times));
  limit_choices_["limit.streaming_stores"] = streams ? "on" : "off";
  job_.ranks().run_or_fail_all([&] {
    const std::vector<detail::Traffic> ordinary = detail::with_ordinary_stores(passes);
    limit_ = std::make_unique<detail::TrafficLoop>(job_.executor(), streams ? passes : ordinary);
  });
  return {"same-traffic loop", [this] { limit_->run(); }};
}

void TensorWorkload::add_memory_metrics(const Optimizer* optimizer, double seconds,
                                        results::CaseResult& result) const {
  const auto traffic = static_cast<double>(limit_->bytes());
  result.metrics["memory_traffic"] = {traffic, "B", "lower"};
  if (optimizer == nullptr) return;
  std::int64_t state_bytes = 0;
  for (const StateArray& array : optimizer->list_state()) state_bytes += array.values.bytes();
  result.metrics["bandwidth"] = {traffic / seconds, "B/s", "higher"};
  result.metrics["state_bytes"] = {static_cast<double>(state_bytes), "B", "lower"};
}

void TensorWorkload::add_error_metric(results::CaseResult& result) const {
  if (!error_) return;
  SquaredError total;
  for (const SquaredError& part : detail::gather(*job_.ranks().transport(), *error_)) total += part;
  result.metrics["error"] = {total.relative(), "1", "lower"};
}

}  // namespace fusedstep::suite
