#pragma once

#include <cstddef>
#include <vector>

#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>

namespace fusedstep::detail {

/// Every array that a step writes: the weights of all groups and their state. It checks the
/// caller's tensors, and allocates the state that the caller did not bring.
class WrittenArrays {
 public:
  WrittenArrays(const Executor& executor, const std::vector<ParamGroup>& groups, int states);

  /// The weights, then each array of state.
  const std::vector<std::vector<Tensor>>& lists() const { return lists_; }
  const std::vector<Tensor>& params() const { return lists_[0]; }

 private:
  void append(const Executor& executor, std::size_t list, const std::vector<Tensor>& tensors,
              const std::vector<Tensor>& params);
  void require_disjoint() const;

  std::vector<std::vector<Tensor>> lists_;
  std::vector<Arena> arenas_;
};

}  // namespace fusedstep::detail
