#include <chrono>
#include <stdexcept>
#include <utility>

#include <fusedstep/comm/nccl/communicator.hpp>
#include <fusedstep/comm/stopwatch.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep::detail {
namespace {

constexpr std::chrono::milliseconds poll_interval{5};

ncclResult_t state_of(ncclComm_t comm) {
  ncclResult_t state = ncclSuccess;
  check_nccl(ncclCommGetAsyncError(comm, &state), "ncclCommGetAsyncError");
  return state;
}

/// Returns the id that rank 0 has made. If that fails, all ranks throw.
ncclUniqueId shared_id(Transport& host) {
  struct IdResult {
    ncclUniqueId id;
    ncclResult_t code;
  };
  IdResult mine{};
  if (host.rank() == 0) mine.code = ncclGetUniqueId(&mine.id);
  const IdResult first = gather(host, mine).front();
  check_nccl(first.code, "ncclGetUniqueId on rank 0");
  return first.id;
}

}  // namespace

void check_nccl(ncclResult_t code, const char* call) {
  if (code == ncclSuccess || code == ncclInProgress) return;
  const std::string last = ncclGetLastError(nullptr);
  throw std::runtime_error(concat(call, " failed: ", ncclGetErrorString(code),
                                  last.empty() ? "" : "; NCCL last said: ", last));
}

NcclCommunicator::NcclCommunicator(Transport& host, const Executor& executor, double timeout)
    : executor_(executor), timeout_(timeout), progress_(executor), fence_check_([this] {
        if (!reported_) require_working();
      }) {
  const CurrentDevice device(executor);
  const ncclUniqueId id = shared_id(host);
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  try {
    check_nccl(ncclCommInitRankConfig(&comm_, host.size(), id, host.rank(), &config),
               "ncclCommInitRankConfig");
    await("ncclCommInitRankConfig");
  } catch (const std::exception& error) {
    fail(error.what());
    throw;
  }
  watchdog_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

NcclCommunicator::~NcclCommunicator() {
  const auto stop_watching = [&] { watchdog_ = {}; };
  try {
    // Finalising is collective. While an exception unwinds this rank, the others may never join.
    if (std::uncaught_exceptions() <= exceptions_at_start_ && !failed_) {
      const CurrentDevice device(executor_);
      executor_.fence();
      stop_watching();
      require_working();
      check_nccl(ncclCommFinalize(comm_), "ncclCommFinalize");
      await("ncclCommFinalize");
      ncclCommDestroy(std::exchange(comm_, nullptr));
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it is aborted below
  }
  stop_watching();
  if (comm_ != nullptr) ncclCommAbort(comm_);
}

void NcclCommunicator::enqueue(const Calls& calls) {
  const CurrentDevice device(executor_);
  {
    const std::scoped_lock lock(mutex_);
    try {
      if (!failed_) enqueue_group(calls);
    } catch (const std::exception& error) {
      fail(error.what());
    }
  }
  while (!progress_.can_record() && !failed_) std::this_thread::sleep_for(poll_interval);
  require_working();
  // The marker is recorded without the mutex, since a launch blocks while the stream's queue is
  // full.
  progress_.record();
}

void NcclCommunicator::require_working() {
  if (!failed_) return;
  reported_ = true;
  throw std::runtime_error(failure_);
}

void NcclCommunicator::enqueue_group(const Calls& calls) {
  check_nccl(ncclGroupStart(), "ncclGroupStart");
  try {
    calls(comm_, cuda_stream(executor_));
  } catch (const std::exception&) {
    ncclGroupEnd();  // Otherwise this thread's later calls would join the group.
    throw;
  }
  check_nccl(ncclGroupEnd(), "ncclGroupEnd");
  // Until NCCL reports the call as done, the group is not on the stream, and a later kernel could
  // overtake it.
  await("ncclGroupEnd");
}

void NcclCommunicator::await(const char* call) {
  Stopwatch waited;
  ncclResult_t state = state_of(comm_);
  for (; state == ncclInProgress; state = state_of(comm_)) {
    if (waited.is_past(timeout_))
      throw std::runtime_error(concat("timed out after ", timeout_, " s in ", call));
    std::this_thread::yield();
  }
  check_nccl(state, call);
}

void NcclCommunicator::watch(const std::stop_token& stop) {
  try {
    make_current(executor_);
    for (Stopwatch waited; !stop.stop_requested(); std::this_thread::sleep_for(poll_interval)) {
      if (progress_.poll()) waited = {};
      if (waited.is_past(timeout_)) {
        throw std::runtime_error(
            concat("timed out after ", timeout_, " s, waiting for other ranks in NCCL"));
      }
      const std::scoped_lock lock(mutex_);
      if (failed_) return;
      check_nccl(state_of(comm_), "NCCL");
    }
  } catch (const std::exception& error) {
    const std::scoped_lock lock(mutex_);
    fail(error.what());
  }
}

void NcclCommunicator::fail(const std::string& reason) {
  if (failed_) return;
  failure_ = reason;
  failed_ = true;  // The flag is set first, since the abort lets a waiting thread go on.
  if (comm_ != nullptr) ncclCommAbort(std::exchange(comm_, nullptr));
}

}  // namespace fusedstep::detail
