#include <algorithm>
#include <stdexcept>
#include <utility>

#include <fusedstep/comm/workers.hpp>
#include <fusedstep/kernels/codec/stages.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/limits/add_halves.hpp>
#include <fusedstep/suite/bench/native_mpi.hpp>

#ifdef FUSEDSTEP_HAS_MPI
#include <fusedstep/comm/mpi/device_pointers.hpp>
#include <fusedstep/comm/mpi/handles.hpp>
#endif

namespace fusedstep::suite {

NativeMpiCall::NativeMpiCall(const Job& job, const ExchangeConfig& config, std::int64_t values)
    : communicator_(job.ranks().transport()->mpi_communicator()),
      host_(job.executor().on_host() ? job.executor() : detail::any_host_executor()),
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
namespace {

/// The executor of the call in progress. MPI has no way to hand an argument to an `MPI_Op`.
const Executor* adding_executor = nullptr;

/// Returns the `MPI_Op` that adds values of a 16-bit type. It lasts until MPI is finalised.
template <DataType Type>
MPI_Op sum_of_halves() {
  static MPI_Op op = [] {
    // NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature
    const auto add = [](void* term, void* sum, int* count, MPI_Datatype* /*type*/) {
      detail::add_halves(*adding_executor,
                         {.term = term, .sum = sum, .count = *count, .type = Type});
    };
    MPI_Op made = MPI_OP_NULL;
    detail::check(MPI_Op_create(add, /*commute=*/1, &made), "MPI_Op_create");
    return made;
  }();
  return op;
}

/// Returns the datatype of MPI that carries values of `type`, and the operation that adds them.
std::pair<MPI_Datatype, MPI_Op> type_and_sum(DataType type) {
  if (type == DataType::bf16) return {MPI_UINT16_T, sum_of_halves<DataType::bf16>()};
  if (type == DataType::f16) return {MPI_UINT16_T, sum_of_halves<DataType::f16>()};
  return {type == DataType::f64 ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM};
}

}  // namespace

bool NativeMpiCall::reads_device_memory(const Job& job, const ExchangeConfig& config) {
  if (config.sums() && detail::is_16_bit(config.options.type)) return false;  // The CPU adds those.
  return !job.devices().always_stages && detail::is_cuda(job.executor()) &&
         detail::mpi_takes_cuda_pointers();
}

void NativeMpiCall::run(const Tensor& sent, const Tensor& received) const {
  MPI_Comm comm = *static_cast<const MPI_Comm*>(communicator_);
  const auto [type, sum] = type_and_sum(received.type());
  adding_executor = &host_;
  void* const from = sent.data();
  void* const to = received.data();

  if (op_ == Op::reduce_scatter) {
    detail::check(has_equal_parts_ ? MPI_Reduce_scatter_block(from, to, counts_[0], type, sum, comm)
                                   : MPI_Reduce_scatter(from, to, counts_.data(), type, sum, comm),
                  name());
    return;
  }
  if (op_ == Op::all_gather) {
    const auto count = static_cast<int>(sent.size());
    detail::check(has_equal_parts_ ? MPI_Allgather(from, count, type, to, count, type, comm)
                                   : MPI_Allgatherv(from, count, type, to, counts_.data(),
                                                    starts_.data(), type, comm),
                  name());
    return;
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
bool NativeMpiCall::reads_device_memory(const Job& /*job*/, const ExchangeConfig& /*config*/) {
  return false;
}

void NativeMpiCall::run(const Tensor& /*sent*/, const Tensor& /*received*/) const {
  throw std::logic_error("this build has no MPI");
}
#endif

}  // namespace fusedstep::suite
