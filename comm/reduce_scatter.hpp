#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <fusedstep/comm/reducer.hpp>

namespace fusedstep {

/// Gives the sum or the mean of each tensor to the rank that owns it, without encoding it again.
/// `Reducer` has its calls. Results that a rank does not own are not touched, and may be
/// `Tensor()`.
class ReduceScatter : public Reducer {
 public:
  /// Plans the reduce-scatter. All ranks must call this with the same parameters, owners and
  /// options.
  /// @param executor Where the kernels run and the tensors lie.
  /// @param transport Connects the ranks.
  /// @param parameters The size of each tensor, or its `ParameterInfo`.
  /// @param owners A rank for each tensor, which changes no result. By default tensor i goes to
  ///   rank i modulo the ranks, so with one slice of an array for each rank, this is
  ///   `MPI_Reduce_scatter`.
  /// @param options By default the tensors are summed exactly, with one worker on each rank.
  /// @throws std::invalid_argument on all ranks, if an argument is bad or the ranks disagree.
  ReduceScatter(const Executor& executor, std::shared_ptr<Transport> transport,
                ParameterList parameters, std::vector<int> owners = {},
                const AllReduceOptions& options = {});
};

}  // namespace fusedstep
