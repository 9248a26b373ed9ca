#include <utility>

#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/comm/plan/spec.hpp>

namespace fusedstep {

AllReduce::AllReduce(const Executor& executor, std::shared_ptr<Transport> transport,
                     std::vector<std::int64_t> sizes, const AllReduceOptions& options)
    : Reducer(executor, std::move(transport),
              {detail::Operation::all_reduce, std::move(sizes), options}) {}

}  // namespace fusedstep
