#include <fusedstep/comm/run/call_tensors.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep::detail {

CallTensors::CallTensors(const Executor& executor, const ExchangePlan& plan)
    : spec_(plan.spec()),
      rank_(plan.routes().rank()),
      workers_(spec_.sums() ? plan.routes().workers().count : 1),
      sources_(executor, "fusedstep::gradients", workers_ * spec_.sizes.size()),
      results_(executor, "fusedstep::results", spec_.sizes.size()) {}

std::int64_t CallTensors::bind(std::span<const Contribution> local,
                               std::span<const Tensor> results) {
  if (local.size() != workers_) {
    refuse("run got ", local.size(), " contributions, but rank ", rank_, " hosts ", workers_,
           " workers");
  }
  bind_results(results);
  in_place_ = false;
  std::int64_t samples = 0;
  for (std::size_t worker = 0; worker < workers_; ++worker) {
    bind_sources(worker, local[worker], results);
    samples += local[worker].samples;
  }
  return samples;
}

void CallTensors::bind_results(std::span<const Tensor> results) {
  const std::vector<std::int64_t>& sizes = spec_.sizes;
  if (results.size() != sizes.size())
    refuse("run got ", results.size(), " results for ", sizes.size(), " tensors");
  left_out_ = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (spec_.operation == Operation::reduce_scatter && spec_.owners[i] != rank_) continue;
    if (results[i].absent() && sizes[i] > 0) {
      if (spec_.operation != Operation::all_reduce)
        refuse("result ", i, " is missing on rank ", rank_);
      left_out_ = left_out_ * 0x9e3779b97f4a7c15 + i + 1;
    }
    results_.bind(i, results[i],
                  {"result", i, sizes[i], results[i].order(), true, spec_.options.type});
  }
}

void CallTensors::bind_sources(std::size_t worker, const Contribution& part,
                               std::span<const Tensor> results) {
  const std::size_t tensors = spec_.sizes.size();
  const char* const role = spec_.sums() ? "gradient" : "source";
  if (part.samples < 0 || part.samples > max_samples) {
    refuse("a worker has ", part.samples, " samples; it must have from 0 to 2^40");
  }
  const bool takes_part =
      part.samples > 0 && (spec_.operation != Operation::broadcast || spec_.root == rank_);
  if (takes_part && part.gradients.size() != tensors) {
    refuse("a worker has ", part.gradients.size(), ' ', role, "s for ", tensors, " tensors");
  }
  for (std::size_t i = 0; i < tensors; ++i) {
    const bool left_out = spec_.operation == Operation::all_reduce && results[i].absent();
    const bool owned_elsewhere =
        spec_.operation == Operation::all_gather && spec_.owners[i] != rank_;
    const bool used = takes_part && !left_out && !owned_elsewhere;
    const Tensor source = used ? part.gradients[i] : Tensor();
    if (used && !spec_.sums() && source.absent() && spec_.sizes[i] > 0)
      refuse("source ", i, " is missing on rank ", rank_);
    const Order order = results[i].absent() ? source.order() : results[i].order();
    sources_.bind(worker * tensors + i, source,
                  {role, i, spec_.sizes[i], order, false, spec_.options.type});
    if (source.size() == 0 || source.data() != results[i].data()) continue;
    if (source.type() != results[i].type()) {
      refuse(role, ' ', i, " is ", to_string(source.type()),
             ", but its result at the same address is ", to_string(results[i].type()));
    }
    in_place_ = true;
  }
}

}  // namespace fusedstep::detail
