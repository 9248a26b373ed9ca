#include <algorithm>
#include <functional>
#include <stdexcept>

#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/suite/bench/native_all_reduce.hpp>

#ifdef FUSEDSTEP_HAS_MPI
#include <fusedstep/comm/mpi/device_pointers.hpp>
#include <fusedstep/comm/mpi/handles.hpp>
#endif

namespace fusedstep::suite {
namespace {

#ifdef FUSEDSTEP_HAS_MPI
bool mpi_reads_device_memory(const Job& job) {
  return !job.ranks().always_stages() && detail::is_cuda(job.executor()) &&
         detail::mpi_takes_cuda_pointers();
}

/// Sums in calls of at most 1 GiB, since MPI counts are `int`.
void mpi_all_reduce(const void* communicator, const Tensor& mine, const Tensor& result) {
  const DataType type = result.type();
  const std::int64_t most = (std::int64_t{1} << 30) / byte_size(type, 1);
  for (std::int64_t first = 0; first < result.size(); first += most) {
    const auto part_of = [&](const Tensor& tensor) {
      return static_cast<std::byte*>(tensor.data()) + byte_size(type, first);
    };
    detail::check(
        MPI_Allreduce(mine.data() == result.data() ? MPI_IN_PLACE : part_of(mine), part_of(result),
                      static_cast<int>(std::min(most, result.size() - first)),
                      type == DataType::f64 ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM,
                      *static_cast<const MPI_Comm*>(communicator)),
        "MPI_Allreduce");
  }
}
#else
bool mpi_reads_device_memory(const Job& /*job*/) { return false; }

void mpi_all_reduce(const void* /*communicator*/, const Tensor& /*mine*/,
                    const Tensor& /*result*/) {
  throw std::logic_error("this build has no MPI");
}
#endif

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

NativeAllReduce::NativeAllReduce(const Job& job, const ExchangeConfig& config,
                                 const std::vector<Arena>& sources, const Tensor& result)
    : job_(job),
      sources_(sources.size()),
      result_(result),
      one_worker_per_rank_(config.options.workers == job.ranks().size()) {
  std::ranges::transform(sources, sources_.begin(), &Arena::flat);
  const Executor& executor = job.executor();
  if (executor.on_host()) return;

  if ((config.transport == "auto" ? job.devices().transport : config.transport) == "nccl") {
    nccl_ = job.transport("nccl");
  } else if (job.ranks().transport()->mpi_communicator() != nullptr &&
             !mpi_reads_device_memory(job)) {
    staging_ = detail::allocate_pinned(executor, (one_worker_per_rank_ ? 2 : 1) * result.bytes());
  }
  if (one_worker_per_rank_) return;
  contributions_.reserve(sources_.size());
  for (const Tensor& source : sources_) contributions_.push_back({.gradients = {&source, 1}});
  if (contributions_.empty()) contributions_.push_back({.samples = 0});
  device_sum_.emplace(
      executor, single_process_transport(), std::vector{result.size()},
      AllReduceOptions{.workers = static_cast<int>(contributions_.size()), .type = result.type()});
}

void NativeAllReduce::run() {
  if (!one_worker_per_rank_) add_local_workers();
  job_.ranks().watched("MPI_Allreduce",
                       [&] { sum_over_ranks(one_worker_per_rank_ ? sources_[0] : result_); });
}

void NativeAllReduce::add_local_workers() {
  if (device_sum_) {
    device_sum_->run(contributions_, {&result_, 1});
  } else if (result_.type() == DataType::f64) {
    add_on_host<double>(sources_, result_);
  } else {
    add_on_host<float>(sources_, result_);
  }
}

void NativeAllReduce::sum_over_ranks(const Tensor& mine) {
  const Executor& executor = job_.executor();
  const void* const communicator = job_.ranks().transport()->mpi_communicator();
  const bool in_place = mine.data() == result_.data();
  if (nccl_) {
    nccl_->native_sum(mine, result_);
  } else if (communicator == nullptr) {
    if (!in_place) detail::copy_in_order(executor, result_.data(), mine.data(), mine.bytes());
  } else if (!staging_) {
    if (!executor.on_host()) executor.fence();
    mpi_all_reduce(communicator, mine, result_);
  } else {
    // MPI needs all ranks to sum in place or none, and the others may be on CPUs.
    const Tensor sent(staging_.get(), mine.type(), mine.size());
    const Tensor received(staging_.get() + (in_place ? 0 : mine.bytes()), mine.type(), mine.size());
    detail::copy_in_order(executor, sent.data(), mine.data(), mine.bytes());
    executor.fence();
    mpi_all_reduce(communicator, sent, received);
    detail::copy_in_order(executor, result_.data(), received.data(), mine.bytes());
  }
}

}  // namespace fusedstep::suite
