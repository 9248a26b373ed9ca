#include <utility>

#include <fusedstep/comm/all_gather.hpp>
#include <fusedstep/comm/plan/spec.hpp>

namespace fusedstep {

AllGather::AllGather(const Executor& executor, std::shared_ptr<Transport> transport,
                     ParameterList parameters, std::vector<int> owners, const CopyOptions& options)
    : Collective(executor, std::move(transport),
                 {.operation = detail::Operation::all_gather,
                  .parameters = std::move(parameters),
                  .options = detail::to_all_reduce_options(options),
                  .owners = std::move(owners)}) {}

AllGather::AllGather(detail::ExchangeSpec spec, const Executor& executor,
                     std::shared_ptr<Transport> transport)
    : Collective(executor, std::move(transport), std::move(spec)) {}

void AllGather::run(std::span<const Tensor> sources, std::span<const Tensor> results) {
  const Contribution only{sources};
  run_call({&only, 1}, results);
}

void AllGather::start(std::span<const Tensor> sources, std::span<const Tensor> results) {
  const Contribution only{sources};
  start_call({&only, 1}, results);
}

}  // namespace fusedstep
