#include <algorithm>
#include <chrono>
#include <optional>
#include <stdexcept>
#include <utility>

#include <fusedstep/comm/nccl/communicator.hpp>
#include <fusedstep/comm/nccl/unpinned_thread.hpp>
#include <fusedstep/comm/stopwatch.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep::detail {
namespace {

constexpr std::chrono::milliseconds poll_interval{5};
/// The longest that the destructor waits for a communicator that a graph may still hold.
constexpr double seconds_for_graphs = 10;

ncclResult_t state_of(ncclComm_t comm) {
  ncclResult_t state = ncclSuccess;
  check_nccl(nccl().comm_get_async_error(comm, &state), "ncclCommGetAsyncError");
  return state;
}

/// Returns the id that rank 0 has made. If that fails, all ranks throw.
ncclUniqueId shared_id(Transport& host) {
  struct IdResult {
    ncclUniqueId id;
    ncclResult_t code;
  };
  IdResult mine{};
  if (host.rank() == 0) mine.code = nccl().get_unique_id(&mine.id);
  const IdResult first = gather(host, mine).front();
  check_nccl(first.code, "ncclGetUniqueId on rank 0");
  return first.id;
}

}  // namespace

NcclCommunicator::NcclCommunicator(Transport& host, const Executor& executor, double timeout,
                                   Mode mode)
    : executor_(executor),
      timeout_(timeout),
      mode_(mode),
      progress_(executor),
      fence_check_([this] {
        if (!reported_) require_working();
      }) {
  const CurrentDevice device(executor);
  // NCCL's lasting threads all descend from those that it starts here.
  const UnpinnedThread unpinned;
  const ncclUniqueId id = shared_id(host);
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = mode == Mode::blocking ? 1 : 0;
  try {
    check_nccl(nccl().comm_init_rank_config(&comm_, host.size(), id, host.rank(), &config),
               "ncclCommInitRankConfig");
    await("ncclCommInitRankConfig");
  } catch (const std::exception& error) {
    fail(error.what());
    throw;
  }
  watchdog_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

NcclCommunicator::~NcclCommunicator() {
  const CurrentDevice device(executor_);
  try {
    // Closing is collective. While an exception unwinds this rank, the others may never join.
    if (std::uncaught_exceptions() <= exceptions_at_start_ && !failed_ && !aborts_when_destroyed_)
      close();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it is aborted below
  }
  watchdog_ = {};
  release_with(nccl().comm_abort);
  if (released_.valid()) {
    released_.wait_for(std::chrono::duration<double>(
        timeout_ > 0 ? std::min(timeout_, seconds_for_graphs) : seconds_for_graphs));
  }
}

void NcclCommunicator::close() {
  executor_.fence();
  watchdog_ = {};
  require_working();
  if (!was_captured_) {
    const UnpinnedThread unpinned;
    check_nccl(nccl().comm_finalize(comm_), "ncclCommFinalize");
    await("ncclCommFinalize");
  }
  release_with(nccl().comm_destroy);
}

void NcclCommunicator::enqueue(const Calls& calls) {
  const CurrentDevice device(executor_);
  const bool captures = is_capturing(executor_);
  // The markers are launched without the mutex, since a launch blocks while the stream's queue is
  // full.
  if (captures) progress_.mark_captured_begin();
  {
    const std::scoped_lock lock(mutex_);
    was_captured_ = was_captured_ || captures;
    try {
      if (!failed_) enqueue_group(calls);
    } catch (const std::exception& error) {
      fail(error.what());
    }
  }
  require_working();
  if (captures) {
    progress_.mark_captured_end();
  } else {
    progress_.mark_group_end();
  }
}

void NcclCommunicator::require_working() {
  if (!failed_) return;
  reported_ = true;
  throw std::runtime_error(failure_);
}

void NcclCommunicator::enqueue_group(const Calls& calls) {
  check_nccl(nccl().group_start(), "ncclGroupStart");
  try {
    calls(comm_, cuda_stream(executor_));
  } catch (const std::exception&) {
    nccl().group_end();  // Otherwise this thread's later calls would join the group.
    throw;
  }
  // The thread that NCCL starts for the group must not compete with this one, which polls.
  std::optional<UnpinnedThread> unpinned;
  if (mode_ == Mode::non_blocking) unpinned.emplace();
  check_nccl(nccl().group_end(), "ncclGroupEnd");
  // Until NCCL reports the call as done, the group is not on the stream. A later kernel could
  // overtake it, or a capture could end without it. This waits for the launch, not for the GPU.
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
    make_current(executor_);
    fail(error.what());
  }
}

void NcclCommunicator::fail(const std::string& reason) {
  if (failed_) return;
  failure_ = reason;
  failed_ = true;  // The flag is set first, since the abort lets a waiting thread go on.
  release_with(nccl().comm_abort);
}

void NcclCommunicator::release_with(ncclResult_t (*release)(ncclComm_t)) {
  ncclComm_t comm = std::exchange(comm_, nullptr);
  if (comm == nullptr) return;
  if (!was_captured_) {
    release(comm);
    return;
  }
  // An abort stops NCCL's kernels at once, but neither call returns until every graph that holds
  // the communicator has been destroyed. The caller may do that only later, or never.
  std::packaged_task<void()> task([release, comm, executor = std::optional(executor_)]() mutable {
    make_current(*executor);
    executor.reset();  // The thread may outlive Kokkos.
    release(comm);
  });
  released_ = task.get_future();
  const UnpinnedThread unpinned;
  std::thread(std::move(task)).detach();
}

}  // namespace fusedstep::detail
