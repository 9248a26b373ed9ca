#pragma once

#include <optional>
#include <vector>

#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/traffic.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

struct ExchangeRecipe {
  AllReduceOptions options;
  /// Whether the library's own all-reduce stands in for ours. `options` then ask for an exact sum.
  bool native = false;
};

/// The exchange of a case: the local workers' gradients, and their result.
class ExchangePart {
 public:
  /// Collective.
  ExchangePart(const Job& job, const ExchangeRecipe& recipe,
               const std::vector<std::int64_t>& sizes);

  /// How many arrays of the model's size this rank needs.
  static double arrays_needed(const Ranks& ranks, const ExchangeRecipe& recipe);

  WorkerRange workers() const { return workers_; }
  const Arena& gradients(int local_worker) const { return arenas_[1 + local_worker]; }
  const Arena& result() const { return arenas_[0]; }

  /// Returns whether there is a result, which the guard may deny.
  bool run();
  /// The baseline: all tensors in one call, with nothing encoded or divided.
  void run_native();

  std::vector<detail::Traffic> traffic() const;
  /// Unknown for the native all-reduce.
  std::optional<std::int64_t> bytes_sent() const;

 private:
  const Ranks& ranks_;
  AllReduceOptions options_;
  WorkerRange workers_;
  std::vector<Arena> arenas_;
  std::vector<Contribution> contributions_;
  std::optional<AllReduce> all_reduce_;
};

}  // namespace fusedstep::suite
