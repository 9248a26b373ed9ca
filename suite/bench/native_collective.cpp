#include <algorithm>
#include <functional>

#include <fusedstep/kernels/codec/stages.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/suite/bench/native_collective.hpp>
#include <fusedstep/suite/bench/source_gradients.hpp>

namespace fusedstep::suite {
namespace {

template <class Real>
void add_on_host(const std::vector<Tensor>& sources, const Tensor& result) {
  auto* const total = static_cast<Real*>(result.data());
  const auto values = [&](std::size_t worker) {
    return static_cast<const Real*>(sources[worker].data());
  };
  if (sources.empty()) std::fill_n(total, result.size(), 0);
  if (sources.size() == 1) std::copy_n(values(0), result.size(), total);
  for (std::size_t worker = 1; worker < sources.size(); ++worker) {
    const Real* so_far = worker == 1 ? values(0) : total;
    std::transform(so_far, so_far + result.size(), values(worker), total, std::plus());
  }
}

}  // namespace

NativeCollective::NativeCollective(const Job& job, const ExchangeConfig& config,
                                   const std::vector<Arena>& sources, const Tensor& result)
    : job_(job),
      mpi_(job, config, result.size()),
      sources_(sources.size()),
      sent_(result),
      received_(config.op == Op::reduce_scatter ? own_shards(job.ranks(), config, result) : result),
      adds_workers_(config.sums() && config.options.workers != job.ranks().size()),
      is_broadcast_root_(config.op == Op::broadcast && job.ranks().is_root()) {
  const Executor& executor = job.executor();
  const std::string& transport =
      config.transport == "auto" ? job.devices().transport : config.transport;
  if (!executor.on_host() && transport == "nccl" && config.op == Op::allreduce)
    nccl_ = job.transport("nccl");

  std::ranges::transform(sources, sources_.begin(), &Arena::flat);
  if (adds_workers_) {
    plan_local_sum(config);
  } else if (config.sums()) {
    sent_ = sources_[0];
  } else if (config.op == Op::all_gather) {
    sent_ = own_shards(job.ranks(), config, sources_[0]);
  } else if (!is_broadcast_root_) {
    sent_ = {result.data(), result.type(), 0};
  }

  if (!executor.on_host() && !nccl_ && mpi_.is_available() &&
      !NativeMpiCall::reads_device_memory(job, config)) {
    const bool in_place = sent_.data() == received_.data();
    staging_ =
        detail::allocate_pinned(executor, (in_place ? 0 : sent_.bytes()) + received_.bytes());
  }
}

void NativeCollective::plan_local_sum(const ExchangeConfig& config) {
  // A reduce-scatter in place would leave this rank's shards at the start of the result.
  if (config.op == Op::reduce_scatter) {
    local_sum_ = Buffer(job_.executor(), "local sum", sent_.bytes());
    sent_ = {local_sum_.as<void>(), sent_.type(), sent_.size()};
  }
  if (job_.executor().on_host() && !detail::is_16_bit(sent_.type())) return;
  contributions_.reserve(sources_.size());
  for (const Tensor& source : sources_) contributions_.push_back({.gradients = {&source, 1}});
  if (contributions_.empty()) contributions_.push_back({.samples = 0});
  device_sum_.emplace(
      job_.executor(), single_process_transport(), std::vector{sent_.size()},
      AllReduceOptions{.workers = static_cast<int>(contributions_.size()), .type = sent_.type()});
}

void NativeCollective::run() {
  if (adds_workers_) add_local_workers();
  // MPI broadcasts in place, but the case is out of place on the root too.
  if (is_broadcast_root_)
    detail::copy_in_order(job_.executor(), sent_.data(), sources_[0].data(), sent_.bytes());
  job_.ranks().watched(mpi_.name(), [&] { exchange(); });
}

void NativeCollective::add_local_workers() {
  if (device_sum_) {
    device_sum_->run(contributions_, {&sent_, 1});
  } else if (sent_.type() == DataType::f64) {
    add_on_host<double>(sources_, sent_);
  } else {
    add_on_host<float>(sources_, sent_);
  }
}

void NativeCollective::exchange() {
  const Executor& executor = job_.executor();
  const bool in_place = sent_.data() == received_.data();
  if (nccl_) {
    nccl_->native_sum(sent_, received_);
  } else if (!mpi_.is_available()) {
    if (!in_place) detail::copy_in_order(executor, received_.data(), sent_.data(), sent_.bytes());
  } else if (!staging_) {
    if (!executor.on_host()) executor.fence();
    mpi_.run(sent_, received_);
  } else {
    // MPI needs all ranks to sum in place or none, and the others may be on CPUs.
    const Tensor sent(staging_.get(), sent_.type(), sent_.size());
    const Tensor received(staging_.get() + (in_place ? 0 : sent_.bytes()), received_.type(),
                          received_.size());
    detail::copy_in_order(executor, sent.data(), sent_.data(), sent.bytes());
    executor.fence();
    mpi_.run(sent, received);
    if (!is_broadcast_root_)
      detail::copy_in_order(executor, received_.data(), received.data(), received.bytes());
  }
}

}  // namespace fusedstep::suite
