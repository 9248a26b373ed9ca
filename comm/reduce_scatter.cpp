#include <utility>

#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/comm/reduce_scatter.hpp>

namespace fusedstep {

ReduceScatter::ReduceScatter(const Executor& executor, std::shared_ptr<Transport> transport,
                             ParameterList parameters, std::vector<int> owners,
                             const AllReduceOptions& options)
    : Reducer(executor, std::move(transport),
              {.operation = detail::Operation::reduce_scatter,
               .parameters = std::move(parameters),
               .options = options,
               .owners = std::move(owners)}) {}

}  // namespace fusedstep
