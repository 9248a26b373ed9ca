#include <algorithm>
#include <utility>

#include <fusedstep/comm/run/exchange.hpp>
#include <fusedstep/comm/step/step_stats.hpp>
#include <fusedstep/kernels/core/device.hpp>

namespace fusedstep::detail {
namespace {

/// The positions in a worker's row of numbers. `missing_gradients` counts trained parameters for
/// which the worker has no gradient.
enum StatsColumn : std::uint8_t {
  sample_count,
  loss_sum,
  metric_sum,
  missing_gradients,
  stats_columns
};

bool has_gradient(const WorkerBatch& batch, std::size_t tensor) {
  return tensor < batch.gradients.size() && !batch.gradients[tensor].absent();
}

}  // namespace

StepStatsReducer::RowSum::RowSum(const std::shared_ptr<Transport>& transport, std::size_t length,
                                 const AllReduceOptions& options)
    : length_(length),
      all_reduce_(any_host_executor(), transport, {static_cast<std::int64_t>(length)}, options),
      numbers_(length * (all_reduce_.local_workers().count + 1)) {
  all_reduce_.implementation().set_kernel_label("fusedstep::comm::step_stats");
  for (int i = 0; i <= all_reduce_.local_workers().count; ++i)
    rows_.emplace_back(row(i).data(), length);
  for (std::size_t i = 1; i < rows_.size(); ++i) contributions_.push_back({{&rows_[i], 1}});
}

std::span<const double> StepStatsReducer::RowSum::run(std::uint64_t fingerprint) {
  all_reduce_.implementation().set_fingerprint(fingerprint);
  if (all_reduce_.run(contributions_, {rows_.data(), 1}).skipped()) return {};
  return row(0);
}

StepStatsReducer::StepStatsReducer(std::shared_ptr<Transport> transport,
                                   const AllReduceOptions& options)
    : transport_(std::move(transport)),
      options_{.workers = options.workers, .type = DataType::f64, .deal = options.deal},
      sums_(transport_, stats_columns, options_) {}

std::optional<BatchSums> StepStatsReducer::sum(std::span<const WorkerBatch> local,
                                               std::vector<bool>& trained, StepStats wanted,
                                               std::uint64_t fingerprint) {
  sums_.clear();
  for (std::size_t worker = 0; worker < local.size(); ++worker) {
    const BatchSums& sums = local[worker].sums;
    const std::span<double> row = sums_.of_worker(worker);
    if (sums.samples == 0) continue;
    if (wanted != StepStats::samples) {
      row[loss_sum] = sums.loss;
      row[metric_sum] = sums.metric;
    }
    if (wanted == StepStats::scores) continue;
    row[sample_count] = static_cast<double>(sums.samples);
    for (std::size_t i = 0; i < trained.size(); ++i)
      row[missing_gradients] += static_cast<int>(trained[i] && !has_gradient(local[worker], i));
  }
  const std::span<const double> all = sums_.run(fingerprint);
  if (all.empty()) return std::nullopt;
  if (all[missing_gradients] > 0) drop_unused(local, trained, fingerprint);
  return BatchSums{static_cast<std::int64_t>(all[sample_count]), all[loss_sum], all[metric_sum]};
}

void StepStatsReducer::drop_unused(std::span<const WorkerBatch> local, std::vector<bool>& trained,
                                   std::uint64_t fingerprint) {
  if (!gradient_counts_) gradient_counts_.emplace(transport_, trained.size(), options_);
  for (std::size_t worker = 0; worker < local.size(); ++worker) {
    const bool takes_part = local[worker].sums.samples > 0;
    const std::span<double> row = gradient_counts_->of_worker(worker);
    for (std::size_t i = 0; i < trained.size(); ++i)
      row[i] = takes_part && has_gradient(local[worker], i) ? 1 : 0;
  }
  const std::span<const double> counts = gradient_counts_->run(fingerprint);
  for (std::size_t i = 0; i < trained.size(); ++i) trained[i] = trained[i] && counts[i] > 0;
}

}  // namespace fusedstep::detail
