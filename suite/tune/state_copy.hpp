#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include <fusedstep/comm/distributed_optimizer.hpp>

namespace fusedstep::tune {

/// A copy in host memory of all that an optimizer's next step depends on, and of its learning
/// rates. With it, a search can train on the real model and then undo that.
class StateCopy {
 public:
  /// Copies the entries of `optimizer.state()`, which include the weights.
  /// @param optimizer Must outlive the copy.
  explicit StateCopy(Optimizer& optimizer);
  /// Does the same for this rank of a distributed optimizer. It is collective, as is `restore`
  /// then.
  /// @param optimizer Must outlive the copy.
  explicit StateCopy(DistributedOptimizer& optimizer);

  /// Puts the copy back, so that the next step gives the bits that it would have given when the
  /// copy was made. It can be called any number of times.
  void restore() const;

 private:
  StateCopy(Optimizer& optimizer, std::function<StateDict()> list_state);

  Optimizer* optimizer_;
  std::function<StateDict()> list_state_;
  /// The values of each entry, or nothing for one that was not present.
  std::vector<std::optional<std::vector<std::byte>>> values_;
  std::vector<double> learning_rates_;  ///< For each group.
};

}  // namespace fusedstep::tune
