#include <algorithm>
#include <stdexcept>

#include <fusedstep/comm/workers.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/suite/bench/native_mpi.hpp>

#ifdef FUSEDSTEP_HAS_MPI
#include <fusedstep/comm/mpi/device_pointers.hpp>
#include <fusedstep/comm/mpi/handles.hpp>
#endif

namespace fusedstep::suite {

NativeMpiCall::NativeMpiCall(const Job& job, const ExchangeConfig& config, std::int64_t values)
    : communicator_(job.ranks().transport()->mpi_communicator()),
      op_(config.op),
      has_equal_parts_(config.options.workers % job.ranks().size() == 0),
      counts_(is_sharded(op_) ? job.ranks().size() : 0),
      starts_(counts_.size()) {
  const std::int64_t shard = values / config.options.workers;
  for (int rank = 0; rank < std::ssize(counts_); ++rank) {
    const WorkerRange hosted = workers_of_rank(rank, job.ranks().size(), config.options.workers);
    counts_[rank] = static_cast<int>(hosted.count * shard);
    starts_[rank] = static_cast<int>(hosted.first * shard);
  }
}

const char* NativeMpiCall::name() const {
  if (op_ == Op::reduce_scatter)
    return has_equal_parts_ ? "MPI_Reduce_scatter_block" : "MPI_Reduce_scatter";
  if (op_ == Op::all_gather) return has_equal_parts_ ? "MPI_Allgather" : "MPI_Allgatherv";
  return op_ == Op::broadcast ? "MPI_Bcast" : "MPI_Allreduce";
}

#ifdef FUSEDSTEP_HAS_MPI
bool NativeMpiCall::reads_device_memory(const Job& job) {
  return !job.ranks().always_stages() && detail::is_cuda(job.executor()) &&
         detail::mpi_takes_cuda_pointers();
}

void NativeMpiCall::run(const Tensor& sent, const Tensor& received) const {
  MPI_Comm comm = *static_cast<const MPI_Comm*>(communicator_);
  MPI_Datatype type = received.type() == DataType::f64 ? MPI_DOUBLE : MPI_FLOAT;
  MPI_Op sum = MPI_SUM;
  void* const from = sent.data();
  void* const to = received.data();

  if (op_ == Op::reduce_scatter) {
    return detail::check(has_equal_parts_
                             ? MPI_Reduce_scatter_block(from, to, counts_[0], type, sum, comm)
                             : MPI_Reduce_scatter(from, to, counts_.data(), type, sum, comm),
                         name());
  }
  if (op_ == Op::all_gather) {
    const auto count = static_cast<int>(sent.size());
    return detail::check(has_equal_parts_ ? MPI_Allgather(from, count, type, to, count, type, comm)
                                          : MPI_Allgatherv(from, count, type, to, counts_.data(),
                                                           starts_.data(), type, comm),
                         name());
  }

  // The other two go in calls of at most 1 GiB, since MPI's counts are `int`.
  const std::int64_t most = (std::int64_t{1} << 30) / byte_size(received.type(), 1);
  for (std::int64_t first = 0; first < received.size(); first += most) {
    const auto count = static_cast<int>(std::min(most, received.size() - first));
    const auto part_of = [&](void* array) {
      return static_cast<std::byte*>(array) + byte_size(received.type(), first);
    };
    detail::check(op_ == Op::broadcast ? MPI_Bcast(part_of(to), count, type, 0, comm)
                                       : MPI_Allreduce(from == to ? MPI_IN_PLACE : part_of(from),
                                                       part_of(to), count, type, sum, comm),
                  name());
  }
}
#else
bool NativeMpiCall::reads_device_memory(const Job& /*job*/) { return false; }

void NativeMpiCall::run(const Tensor& /*sent*/, const Tensor& /*received*/) const {
  throw std::logic_error("this build has no MPI");
}
#endif

}  // namespace fusedstep::suite
