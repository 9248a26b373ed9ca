#include <utility>

#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/comm/reduce_scatter.hpp>

namespace fusedstep {

ReduceScatter::ReduceScatter(const Executor& executor, std::shared_ptr<Transport> transport,
                             ParameterList parameters, std::vector<int> owners,
                             const AllReduceOptions& options)
    : Reducer(
          executor, std::move(transport),
          {detail::Operation::reduce_scatter, std::move(parameters), options, std::move(owners)}) {}

}  // namespace fusedstep
