#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/comm/transport.hpp>
#include <fusedstep/comm/workers.hpp>

namespace fusedstep {

enum class Reduction : std::uint8_t {
  sum,
  mean  ///< The sum, divided by the samples of all workers.
};

struct AllReduceOptions {
  /// A name from `codec_table()`.
  std::string codec = "exact";
  Reduction reduction = Reduction::sum;
  /// Logical workers, or 0 for one per rank. They define the result; ranks do not.
  int workers = 0;
  /// Whether to read the gradients first, and skip the exchange on all ranks if any value is not a
  /// number or is beyond 2^100. Without it, such a value stays in the residuals for good.
  bool guard = false;
  /// Bytes of values that travel together, or 0 to suit the device. It changes no result.
  std::int64_t bucket_bytes = 0;
};

/// One worker's part in one exchange.
struct Contribution {
  /// One for each tensor: the sum over this worker's samples. `Tensor()` stands for zeros.
  std::span<const Tensor> gradients = {};
  /// With no samples, the gradients are taken as zeros and may be left empty.
  std::int64_t samples = 1;
};

class ExchangeResult {
 public:
  explicit ExchangeResult(bool skipped) : skipped_(skipped) {}

  /// Whether results and residuals were left as they were, because the guard found a value out of
  /// range, or because a mean or a guarded sum had no samples. The same on all ranks.
  bool skipped() const { return skipped_; }

 private:
  bool skipped_;
};

/// An all-reduce over a fixed list of fp32 tensors, through a codec with error feedback.
///
/// Building it and running it are collective. Ranks that disagree on sizes or options all throw
/// `std::invalid_argument` when it is built. A bad tensor in `run` throws on its own rank only.
class AllReduce {
 public:
  AllReduce(const Executor& executor, std::shared_ptr<Transport> transport,
            std::vector<std::int64_t> sizes, const AllReduceOptions& options = {});
  AllReduce(AllReduce&& other) noexcept;
  AllReduce& operator=(AllReduce&& other) noexcept;
  ~AllReduce();

  /// Takes a contribution for each of `local_workers()`. A result may be one worker's gradient of
  /// the same tensor. A tensor whose result is `Tensor()`, on all ranks, is left out of this call.
  ExchangeResult run(std::span<const Contribution> local, std::span<const Tensor> results);

  /// In place, for one worker on each rank.
  ExchangeResult run(std::span<const Tensor> tensors, std::int64_t samples = 1);
  ExchangeResult run(std::initializer_list<Tensor> tensors, std::int64_t samples = 1) {
    return run(std::span(tensors.begin(), tensors.size()), samples);
  }

  WorkerRange local_workers() const;
  /// Multiplies this rank's residuals by `factor`. When the loss scale changes, every rank calls it
  /// with the new scale over the old.
  void rescale_residuals(double factor);
  /// The first residual of a local worker, laid out like an `Arena` of the tensors. Empty for a
  /// codec that keeps none.
  Tensor worker_residual(int local_worker) const;
  /// The second residuals of the blocks that this rank owns.
  Tensor owner_residual() const;
  /// What this rank sends to others in one call.
  std::int64_t bytes_sent() const;

 private:
  class Plan;
  std::unique_ptr<Plan> plan_;
};

}  // namespace fusedstep
