#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <fusedstep/comm/reducer.hpp>

namespace fusedstep {

/// Gives every rank the sum or the mean of the workers' tensors, like `MPI_Allreduce`, but through
/// a codec and with the same bits on any number of ranks. `Reducer` has its calls.
///
/// A tensor whose result is `Tensor()` on all ranks is left out of that call. If only some ranks
/// leave it out, all throw.
class AllReduce : public Reducer {
 public:
  /// Plans the all-reduce. All ranks must call this with the same parameters and options.
  /// @param executor Where the kernels run and the tensors lie.
  /// @param transport Connects the ranks.
  /// @param parameters The size of each tensor, or its `ParameterInfo`.
  /// @param options By default the tensors are summed exactly, with one worker on each rank.
  /// @throws std::invalid_argument on all ranks, if an argument is bad or the ranks disagree.
  AllReduce(const Executor& executor, std::shared_ptr<Transport> transport,
            ParameterList parameters, const AllReduceOptions& options = {});
};

}  // namespace fusedstep
