#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <fusedstep/comm/reducer.hpp>

namespace fusedstep {

/// Gives every rank the sum or the mean of the workers' tensors. A tensor whose result is
/// `Tensor()`, on all ranks, is left out of that call. If only some leave it out, all throw.
class AllReduce : public Reducer {
 public:
  AllReduce(const Executor& executor, std::shared_ptr<Transport> transport,
            ParameterList parameters, const AllReduceOptions& options = {});
};

}  // namespace fusedstep
