#include <algorithm>

#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/codec/stages.hpp>
#include <fusedstep/suite/bench/make_workload.hpp>
#include <fusedstep/suite/bench/source_gradients.hpp>
#include <fusedstep/suite/bench/step_twin.hpp>
#include <fusedstep/suite/bench/tensor_workload.hpp>

namespace fusedstep::suite {
namespace {

/// Turns on the overflow checks that a `DistributedOptimizer` runs, so that the reference, the
/// limit and the memory estimate count them too. Neither check changes a step that has no overflow.
WorkloadConfig with_implied_guards(WorkloadConfig config) {
  if (!config.exchange || !config.update || config.exchange->native) return config;
  bool& exchange_guard = config.exchange->options.guard;
  bool& update_guard = config.update->step.guard;
  // A mean that has passed the exchange's guard can still overflow f16.
  if (exchange_guard && config.update->type == DataType::f16) update_guard = true;
  if (update_guard) exchange_guard = true;
  return config;
}

/// Returns whether the residuals are copied before each exchange, to be put back if it overflows
/// after they have changed.
bool copies_residuals(const WorkloadConfig& config) {
  const AllReduceOptions& options = config.exchange.value().options;
  const auto& update = config.update;
  const bool update_can_overflow =
      update && (update->type == DataType::f16 || update->step.grad_scale.value_or(1) < 0x1p-8);
  return options.guard && (options.type == DataType::f16 ||
                           find_codec(options.codec).has_short_range || update_can_overflow);
}

/// Returns the memory of an exchange, as a number of fp32 arrays of the model's size.
double exchange_arrays_needed(const Ranks& ranks, const WorkloadConfig& config) {
  const ExchangeConfig& exchange = config.exchange.value();
  const AllReduceOptions& options = exchange.options;
  const double sources = source_workers(ranks, exchange).count;
  const bool has_residuals = find_codec(options.codec).lossy && options.residuals;
  const double residuals =
      has_residuals ? (sources + 1.0 / ranks.size()) * (copies_residuals(config) ? 2 : 1) : 0;
  // A codec by itself has an array for its wire, and the native reduce-scatter one for a local sum.
  const bool adds_locally = exchange.op == Op::reduce_scatter && options.workers != ranks.size();
  const double result_and_wire = exchange.is_codec_alone() || adds_locally ? 2 : 1;
  // The study of gradient files copies the residuals, which are less than half of the rest.
  return (sources + residuals + result_and_wire) * (options.type == DataType::f64 ? 2 : 1) *
         (config.gradients ? 1.5 : 1);
}

}  // namespace

std::unique_ptr<Workload> make_workload(const Job& job, const WorkloadConfig& config) {
  if (!config.exchange) return make_optim_workload(job, config);
  if (!config.update) return make_comm_workload(job, config);
  if (config.is_native()) return make_native_step_workload(job, config);
  return make_distributed_step_workload(job, with_implied_guards(config));
}

double workload_bytes_needed(const Job& job, const WorkloadConfig& given) {
  constexpr double bytes_per_tensor = 256;  // In each array: its padding, and its rows in tables.
  const WorkloadConfig config = with_implied_guards(given);
  double bytes = 100e6;  // The wire buffers, and the check's batches.
  double arrays =
      config.update ? update_arrays_needed(*config.update, config.exchange.has_value()) : 0;
  if (config.exchange) {
    arrays += exchange_arrays_needed(job.ranks(), config);
    // For every worker, the pipeline holds a few blocks, and each thread of the check a few slices.
    const AllReduceOptions& options = config.exchange->options;
    const std::int64_t longest = std::ranges::max(config.model->sizes());
    const std::int64_t values =
        10 * std::min(std::max<std::int64_t>(ExchangeTwin::longest_block(options), 1024), longest) +
        3 * std::min(StepTwin::slice_length(config), longest) * job.placement().threads;
    bytes += static_cast<double>(byte_size(detail::compute_type(options.type), values)) *
             options.workers;
  }
  const double array_bytes = static_cast<double>(config.model->values()) * sizeof(float) +
                             static_cast<double>(config.model->tensors.size()) * bytes_per_tensor;
  return bytes + 1.01 * arrays * array_bytes;
}

}  // namespace fusedstep::suite
