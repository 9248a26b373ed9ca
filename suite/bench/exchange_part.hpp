#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <fusedstep/suite/bench/carrier.hpp>
#include <fusedstep/suite/bench/case.hpp>

namespace fusedstep::suite {

/// The exchange of a case: the local workers' gradients, their result, and what carries them there.
class ExchangePart {
 public:
  /// Collective. The recipe must outlive it.
  ExchangePart(const Job& job, const ExchangeRecipe& recipe,
               const std::vector<std::int64_t>& sizes);

  /// How many fp32 arrays of the model's size this rank needs.
  static double arrays_needed(const Ranks& ranks, const ExchangeRecipe& recipe);

  /// Unless they are summed, every rank has the values of worker 0.
  WorkerRange workers() const { return workers_; }
  const Arena& gradients(int local_worker) const { return sources_[local_worker]; }
  const Arena& result() const { return result_.front(); }

  Carrier& carrier() const { return *carrier_; }
  /// Collective. Forgets the residuals.
  void restart();
  /// Collective. For an all-reduce, the native one; for the other collectives, ours with `exact`.
  std::optional<TimedOp> baseline();

  /// Collective. Adds what is sent, and from some more calls, where the time goes.
  void add_figures(double seconds, results::CaseResult& result) const;

 private:
  const Job& job_;
  const ExchangeRecipe& recipe_;
  ExchangeRecipe baseline_recipe_;
  WorkerRange workers_;
  std::vector<Arena> sources_, result_;
  std::unique_ptr<Carrier> carrier_, baseline_;
};

}  // namespace fusedstep::suite
