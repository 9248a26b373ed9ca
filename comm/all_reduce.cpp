#include <utility>

#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/comm/plan/spec.hpp>

namespace fusedstep {

AllReduce::AllReduce(const Executor& executor, std::shared_ptr<Transport> transport,
                     ParameterList parameters, const AllReduceOptions& options)
    : Reducer(executor, std::move(transport),
              {.operation = detail::Operation::all_reduce,
               .parameters = std::move(parameters),
               .options = options}) {}

}  // namespace fusedstep
