#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/suite/train/trainer.hpp>

namespace fusedstep::suite {

/// Decides whether a training has diverged: a loss or a weight is not finite, the loss has
/// exploded, or the guard skips one step after another. All ranks call its functions together, and
/// come to the same answer.
class DivergenceCheck {
 public:
  static constexpr std::int64_t max_consecutive_skips = 10;

  DivergenceCheck(const Job& job, Trainer& trainer) : job_(job), trainer_(trainer) {}

  /// Checks the summary that `Trainer::step` or `Trainer::finish` returned.
  void check_step(const StepSummary& summary);
  void check_test(const Score& score);
  /// Checks the weights, and the loss that they give on the next batch. A step reports the
  /// loss of the weights before it, so without this a checkpoint could hold the first diverged
  /// weights.
  void check_weights();
  /// Fails a finished training if all its steps were skipped, however few they were, or if its loss
  /// exploded and never recovered. `losses` is its loss curve.
  void check_end(const std::vector<double>& losses, const Score& last_test);

  bool diverged() const { return !cause_.empty(); }
  /// Returns the first sign of divergence, such as "the loss of step 14 is not finite".
  const std::string& cause() const { return cause_; }

  /// The number of steps in a row that were skipped while no dynamic loss scale could back off.
  std::int64_t consecutive_skips = 0;

 private:
  void fail(const std::string& cause);
  void fail_for_skips();

  const Job& job_;
  Trainer& trainer_;
  std::string cause_;
};

}  // namespace fusedstep::suite
