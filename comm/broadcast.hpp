#pragma once

#include <fusedstep/comm/all_gather.hpp>

namespace fusedstep {

/// Gives every rank the tensors of one rank, the root. `AllGather` has its calls. The root sends
/// each rank one shard, which that rank forwards, so the root sends at most about twice the
/// message, however many ranks there are.
class Broadcast : public AllGather {
 public:
  /// Plans the broadcast. All ranks must call this with the same parameters, root and options.
  /// @param executor Where the kernels run and the tensors lie.
  /// @param transport Connects the ranks.
  /// @param parameters The size of each tensor, or its `ParameterInfo`.
  /// @param root The rank that has the values, by default 0.
  /// @param options By default the tensors are copied exactly.
  /// @throws std::invalid_argument on all ranks, if an argument is bad or the ranks disagree.
  Broadcast(const Executor& executor, std::shared_ptr<Transport> transport,
            ParameterList parameters, int root = 0, const CopyOptions& options = {});
};

}  // namespace fusedstep
