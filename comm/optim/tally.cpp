#include <algorithm>
#include <utility>

#include <fusedstep/comm/optim/tally.hpp>
#include <fusedstep/comm/run/exchange.hpp>

namespace fusedstep::detail {
namespace {

enum Counted : std::uint8_t { samples, loss, metric, lacking, counted };

bool has_gradient(const WorkerBatch& batch, std::size_t tensor) {
  return tensor < batch.gradients.size() && !batch.gradients[tensor].absent();
}

}  // namespace

Tally::Sum::Sum(const std::shared_ptr<Transport>& transport, std::size_t length,
                const AllReduceOptions& options)
    : length_(length),
      all_reduce_(Executor::host(), transport, {static_cast<std::int64_t>(length)}, options),
      numbers_(length * (all_reduce_.local_workers().count + 1)) {
  for (int i = 0; i <= all_reduce_.local_workers().count; ++i)
    rows_.emplace_back(row(i).data(), length);
  for (std::size_t i = 1; i < rows_.size(); ++i) contributions_.push_back({{&rows_[i], 1}});
}

std::span<const double> Tally::Sum::run(std::uint64_t fingerprint) {
  all_reduce_.implementation().set_fingerprint(fingerprint);
  if (all_reduce_.run(contributions_, {rows_.data(), 1}).skipped()) return {};
  return row(0);
}

Tally::Tally(std::shared_ptr<Transport> transport, const AllReduceOptions& options)
    : transport_(std::move(transport)),
      options_{.workers = options.workers, .type = DataType::f64, .deal = options.deal},
      sums_(transport_, counted, options_) {}

std::optional<BatchSums> Tally::add_up(std::span<const WorkerBatch> local,
                                       std::vector<bool>& wanted, std::uint64_t fingerprint) {
  sums_.clear();
  for (std::size_t worker = 0; worker < local.size(); ++worker) {
    const BatchSums& sums = local[worker].sums;
    const std::span<double> mine = sums_.of_worker(worker);
    if (sums.samples == 0) continue;
    mine[samples] = static_cast<double>(sums.samples);
    mine[loss] = sums.loss;
    mine[metric] = sums.metric;
    for (std::size_t i = 0; i < wanted.size(); ++i)
      mine[lacking] += static_cast<int>(wanted[i] && !has_gradient(local[worker], i));
  }
  const std::span<const double> all = sums_.run(fingerprint);
  if (all.empty()) return std::nullopt;

  if (all[lacking] > 0) {
    if (!gradients_) gradients_.emplace(transport_, wanted.size(), options_);
    for (std::size_t worker = 0; worker < local.size(); ++worker) {
      const bool takes_part = local[worker].sums.samples > 0;
      for (std::size_t i = 0; i < wanted.size(); ++i)
        gradients_->of_worker(worker)[i] = takes_part && has_gradient(local[worker], i) ? 1 : 0;
    }
    const std::span<const double> holders = gradients_->run(fingerprint);
    for (std::size_t i = 0; i < wanted.size(); ++i) wanted[i] = wanted[i] && holders[i] > 0;
  }
  return BatchSums{static_cast<std::int64_t>(all[samples]), all[loss], all[metric]};
}

}  // namespace fusedstep::detail
