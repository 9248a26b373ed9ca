#include <utility>

#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/comm/plan/spec.hpp>

namespace fusedstep {

AllReduce::AllReduce(const Executor& executor, std::shared_ptr<Transport> transport,
                     std::vector<std::int64_t> sizes, const AllReduceOptions& options)
    : Collective(executor, std::move(transport),
                 {detail::Operation::all_reduce, std::move(sizes), options}) {}

ExchangeResult AllReduce::run(std::span<const Contribution> local,
                              std::span<const Tensor> results) {
  enter(local, results);
  return wait();
}

void AllReduce::start(std::span<const Contribution> local, std::span<const Tensor> results) {
  enter(local, results);
  progress();
}

ExchangeResult AllReduce::run(std::span<const Tensor> tensors, std::int64_t samples) {
  const Contribution only{tensors, samples};
  return run({&only, 1}, tensors);
}

void AllReduce::start(std::span<const Tensor> tensors, std::int64_t samples) {
  const Contribution only{tensors, samples};
  start({&only, 1}, tensors);
}

}  // namespace fusedstep
