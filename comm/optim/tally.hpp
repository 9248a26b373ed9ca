#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <fusedstep/comm/distributed_optimizer.hpp>

namespace fusedstep::detail {

/// Adds up what the workers say of a step, exactly as a tree, and in double.
class Tally {
 public:
  /// Collective. The workers are dealt as `options` say.
  Tally(std::shared_ptr<Transport> transport, const AllReduceOptions& options);

  /// Collective. Also clears `wanted` for each tensor of which no worker has a gradient. If the
  /// ranks' fingerprints differ, it gives nothing and changes nothing. Without batches, it only
  /// compares those.
  std::optional<BatchSums> add_up(std::span<const WorkerBatch> local, std::vector<bool>& wanted,
                                  std::uint64_t fingerprint);

 private:
  /// An all-reduce of one list of numbers, with room for them.
  class Sum {
   public:
    Sum(const std::shared_ptr<Transport>& transport, std::size_t length,
        const AllReduceOptions& options);

    std::span<double> of_worker(std::size_t local) { return row(local + 1); }
    void clear() { std::ranges::fill(numbers_, 0); }
    /// The sums, or none if the ranks' fingerprints differ.
    std::span<const double> run(std::uint64_t fingerprint);

   private:
    std::span<double> row(std::size_t i) {
      return std::span(numbers_).subspan(i * length_, length_);
    }

    std::size_t length_;
    AllReduce all_reduce_;
    std::vector<double> numbers_;  ///< The result, and then those of each local worker.
    std::vector<Tensor> rows_;
    std::vector<Contribution> contributions_;
  };

  std::shared_ptr<Transport> transport_;
  AllReduceOptions options_;
  Sum sums_;
  std::optional<Sum> gradients_;  ///< By tensor. Made when a worker first lacks one.
};

}  // namespace fusedstep::detail
