#include <utility>

#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/comm/reduce_scatter.hpp>

namespace fusedstep {

ReduceScatter::ReduceScatter(const Executor& executor, std::shared_ptr<Transport> transport,
                             std::vector<std::int64_t> sizes, std::vector<int> owners,
                             const AllReduceOptions& options)
    : Collective(
          executor, std::move(transport),
          {detail::Operation::reduce_scatter, std::move(sizes), options, std::move(owners)}) {}

ExchangeResult ReduceScatter::run(std::span<const Contribution> local,
                                  std::span<const Tensor> results) {
  enter(local, results);
  return wait();
}

void ReduceScatter::start(std::span<const Contribution> local, std::span<const Tensor> results) {
  enter(local, results);
  progress();
}

ExchangeResult ReduceScatter::run(std::span<const Tensor> tensors, std::int64_t samples) {
  const Contribution only{tensors, samples};
  return run({&only, 1}, tensors);
}

void ReduceScatter::start(std::span<const Tensor> tensors, std::int64_t samples) {
  const Contribution only{tensors, samples};
  start({&only, 1}, tensors);
}

}  // namespace fusedstep
