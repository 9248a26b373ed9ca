#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <fusedstep/comm/distributed_optimizer.hpp>

namespace fusedstep::detail {

/// Says which of a step's numbers are added up.
enum class StepStats : std::uint8_t {
  samples,  ///< The samples, and which parameters have a gradient.
  scores,   ///< The loss and the metric.
  all
};

/// Adds up the workers' samples, losses and metrics. It adds in double and in the fixed order of an
/// exact all-reduce, so the sums do not depend on the ranks.
class StepStatsReducer {
 public:
  /// Building it is collective. The workers are placed on the ranks as `options` say.
  StepStatsReducer(std::shared_ptr<Transport> transport, const AllReduceOptions& options);

  /// Returns the `wanted` sums over all workers, and 0 for the others. This is collective. With the
  /// samples, it also drops from `trained` each parameter for which no worker has a gradient. If
  /// the ranks' fingerprints differ, it returns nothing and changes nothing.
  std::optional<BatchSums> sum(std::span<const WorkerBatch> local, std::vector<bool>& trained,
                               StepStats wanted, std::uint64_t fingerprint);

 private:
  /// An all-reduce of one row of numbers for each worker, together with its buffers.
  class RowSum {
   public:
    RowSum(const std::shared_ptr<Transport>& transport, std::size_t length,
           const AllReduceOptions& options);

    std::span<double> of_worker(std::size_t local) { return row(local + 1); }
    void clear() { std::ranges::fill(numbers_, 0); }
    /// Returns the sums, or an empty span if the ranks' fingerprints differ.
    std::span<const double> run(std::uint64_t fingerprint);

   private:
    std::span<double> row(std::size_t i) {
      return std::span(numbers_).subspan(i * length_, length_);
    }

    std::size_t length_;
    AllReduce all_reduce_;
    std::vector<double> numbers_;  ///< The row of results, and then that of each local worker.
    std::vector<Tensor> rows_;
    std::vector<Contribution> contributions_;
  };

  /// Takes a second round to find the parameters for which no worker has a gradient.
  void drop_unused(std::span<const WorkerBatch> local, std::vector<bool>& trained,
                   std::uint64_t fingerprint);

  std::shared_ptr<Transport> transport_;
  AllReduceOptions options_;
  RowSum sums_;
  /// Counts the gradients of each parameter. It is built when a worker first lacks one.
  std::optional<RowSum> gradient_counts_;
};

}  // namespace fusedstep::detail
