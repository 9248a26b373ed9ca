#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <fusedstep/comm/reducer.hpp>

namespace fusedstep {

/// Gives the sum or the mean of each tensor to the rank that owns it, without encoding it again.
/// Results that a rank does not own are not touched, and may be `Tensor()`.
class ReduceScatter : public Reducer {
 public:
  /// `owners` has a rank for each tensor, and changes no result. If it is empty, tensor i goes to
  /// rank i modulo the ranks: so with a slice of an array for each rank, this is MPI's operation.
  ReduceScatter(const Executor& executor, std::shared_ptr<Transport> transport,
                ParameterList parameters, std::vector<int> owners = {},
                const AllReduceOptions& options = {});
};

}  // namespace fusedstep
