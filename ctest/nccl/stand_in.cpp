#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <memory>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include <mpi.h>
#include <nccl.h>
#include <sched.h>

#include <fusedstep/ctest/nccl/stand_in.hpp>
#include <fusedstep/kernels/emulator/gpu.hpp>

namespace emulator = fusedstep::detail::emulator;

extern "C" {
fusedstep::test::NcclStandIn fusedstep_nccl_stand_in;
}

namespace {

struct Transfer {
  const void* from;  ///< It is null for a receive.
  void* to;          ///< It is null for a send. A sum has both pointers.
  std::size_t bytes;
  int peer;
  MPI_Datatype type;
  std::vector<std::byte> wire = {};
};

struct Group {
  std::vector<Transfer> transfers;
  std::vector<MPI_Request> requests;
  bool started = false, broken = false;
};

}  // namespace

struct ncclComm {  // NOLINT(readability-identifier-naming): NCCL's name
  int size = 1;
  bool blocking = false;
  int on_stream = 0, most_on_stream = 0;  ///< These count groups, apart from those of graphs.
  MPI_Comm world = MPI_COMM_NULL;
  std::thread::id owner = std::this_thread::get_id();
  std::atomic<int> polls_to_go = 0;
  std::atomic<ncclResult_t> error = ncclSuccess;
  std::atomic<bool> ended = false;
  std::set<std::pair<int, bool>> connected;  ///< Each is a peer, and whether it is sent to.
  std::weak_ptr<int> graphs;                 ///< Each captured group owns this.
  std::shared_ptr<Group> waiting;
  std::list<std::shared_ptr<Group>> given_up;  ///< MPI may still write to these.
};

namespace {

constexpr int polls_for_a_call = 3;

fusedstep::test::NcclStandIn& shown = fusedstep_nccl_stand_in;
/// These are never freed, so that a use after the end is seen.
std::list<ncclComm>& communicators = *new std::list<ncclComm>;
std::shared_ptr<Group> open_group;
ncclComm* open_comm = nullptr;

int cpus_of_thread() {
  cpu_set_t mask;
  return sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : 0;
}

/// Notes that NCCL would start a thread here, with the caller's affinity mask.
void note_new_thread() {
  shown.fewest_cpus_of_parent = std::min(shown.fewest_cpus_of_parent.load(), cpus_of_thread());
}

void start_transfers(ncclComm& comm, Group& group) {
  for (Transfer& one : group.transfers) {
    one.wire.resize(one.bytes);
    if (one.from != nullptr) emulator::copy(one.wire.data(), one.from, one.bytes);
    if (comm.size == 1) continue;
    MPI_Request* const request = &group.requests.emplace_back();
    const auto bytes = static_cast<int>(one.bytes);
    if (one.to == nullptr) {
      MPI_Issend(one.wire.data(), bytes, MPI_BYTE, one.peer, 0, comm.world, request);
    } else if (one.from == nullptr) {
      MPI_Irecv(one.wire.data(), bytes, MPI_BYTE, one.peer, 0, comm.world, request);
    } else {
      MPI_Iallreduce(MPI_IN_PLACE, one.wire.data(), bytes / (one.type == MPI_DOUBLE ? 8 : 4),
                     one.type, MPI_SUM, comm.world, request);
    }
  }
}

/// Advances a group as a task on the stream, and returns whether it has ended.
bool work_on(ncclComm& comm, const std::shared_ptr<Group>& group) {
  if (comm.ended) {
    comm.given_up.push_back(group);
    return true;
  }
  if (group->broken) comm.error = ncclRemoteError;
  if (comm.error != ncclSuccess) return false;
  if (!std::exchange(group->started, true)) start_transfers(comm, *group);
  std::vector<MPI_Status> statuses(group->requests.size());
  int done = 1;
  if (!statuses.empty())
    MPI_Testall(static_cast<int>(statuses.size()), group->requests.data(), &done, statuses.data());
  for (std::size_t i = 0; done != 0 && i < group->transfers.size(); ++i) {
    const Transfer& one = group->transfers[i];
    int arrived = static_cast<int>(one.bytes);
    if (one.from == nullptr) MPI_Get_count(&statuses[i], MPI_BYTE, &arrived);
    if (std::cmp_not_equal(arrived, one.bytes)) comm.error = ncclInvalidUsage;
    if (one.to != nullptr) emulator::copy(one.to, one.wire.data(), one.bytes);
  }
  return done != 0 && comm.error == ncclSuccess;
}

/// Puts a group on the stream. A graph replays copies of the task, which each start afresh.
void launch_group(ncclComm* comm, const Group& group) {
  std::shared_ptr<int> in_graph;
  if (emulator::is_capturing()) {
    in_graph = comm->graphs.expired() ? std::make_shared<int>() : comm->graphs.lock();
    comm->graphs = in_graph;
  } else {
    comm->most_on_stream = std::max(comm->most_on_stream, ++comm->on_stream);
  }
  emulator::enqueue([comm, group, in_graph, run = std::shared_ptr<Group>()]() mutable {
    if (run == nullptr) run = std::make_shared<Group>(group);
    const bool ended = work_on(*comm, run);
    if (ended && in_graph == nullptr) --comm->on_stream;
    return ended;
  });
}

/// Makes the communicator's last call take some polls, unless it is blocking.
ncclResult_t begin_call(ncclComm& comm) {
  if (comm.blocking) return ncclSuccess;
  note_new_thread();
  comm.polls_to_go = polls_for_a_call;
  return ncclInProgress;
}

ncclResult_t release(ncclComm& comm) {
  if (comm.ended.exchange(true)) std::abort();
  if (std::getenv("FUSEDSTEP_STAND_IN_TELLS") != nullptr) {
    static_cast<void>(std::fprintf(stderr, "a %s communicator had up to %d groups on the stream\n",
                                   comm.blocking ? "blocking" : "non-blocking",
                                   comm.most_on_stream));
  }
  while (!comm.graphs.expired()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  --shown.communicators;
  return ncclSuccess;
}

ncclResult_t add_transfer(ncclComm* comm, Transfer transfer) {
  if (open_group == nullptr || comm->ended || comm->polls_to_go > 0) return ncclInvalidUsage;
  for (const void* address : {transfer.from, static_cast<const void*>(transfer.to)}) {
    if (address != nullptr && !emulator::owns(address)) return ncclInvalidArgument;
  }
  if (transfer.peer < 0 || transfer.peer >= comm->size) return ncclInvalidArgument;
  const bool connects = comm->connected.emplace(transfer.peer, transfer.to == nullptr).second;
  if (connects && emulator::is_capturing()) return ncclUnhandledCudaError;
  open_comm = comm;
  open_group->transfers.push_back(std::move(transfer));
  return ncclSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
ncclResult_t ncclGetVersion(int* version) {
  const char* const posed = std::getenv("FUSEDSTEP_STAND_IN_VERSION");
  *version = posed != nullptr ? std::stoi(posed) : NCCL_VERSION_CODE;
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  note_new_thread();
  std::memset(id, 'n', sizeof(*id));
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* made, int size, ncclUniqueId id, int /*rank*/,
                                    ncclConfig_t* config) {
  if (id.internal[sizeof(id) - 1] != 'n') return ncclInvalidArgument;
  ncclComm& comm = communicators.emplace_back();
  ++shown.communicators;
  note_new_thread();
  comm.size = size;
  comm.blocking = config->blocking != 0;
  if (size > 1) MPI_Comm_dup(MPI_COMM_WORLD, &comm.world);
  *made = &comm;
  return begin_call(comm);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  if (comm->ended) std::abort();  // The real one has been freed.
  if (std::this_thread::get_id() != comm->owner) {
    shown.cpus_of_watchdog = cpus_of_thread();
  } else if (comm->polls_to_go > 0) {
    --comm->polls_to_go;
    if (comm->polls_to_go == 0 && comm->waiting != nullptr)
      launch_group(comm, *std::exchange(comm->waiting, nullptr));
  }
  *state = comm->polls_to_go > 0 ? ncclInProgress : comm->error.load();
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  if (open_group != nullptr) return ncclInvalidUsage;
  open_group = std::make_shared<Group>();
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  std::shared_ptr<Group> group = std::move(open_group);
  ncclComm* const comm = std::exchange(open_comm, nullptr);
  if (comm == nullptr) return ncclSuccess;
  ++shown.groups;
  group->broken = shown.breaks_next_group.exchange(false);
  if (comm->blocking) {
    launch_group(comm, *group);
  } else {
    ++shown.group_threads;
    comm->waiting = std::move(group);
  }
  return begin_call(*comm);
}

ncclResult_t ncclSend(const void* from, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t /*stream*/) {
  if (type != ncclUint8) return ncclInvalidArgument;
  return add_transfer(comm, {from, nullptr, count, peer, MPI_BYTE});
}

ncclResult_t ncclRecv(void* to, std::size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t /*stream*/) {
  if (type != ncclUint8) return ncclInvalidArgument;
  return add_transfer(comm, {nullptr, to, count, peer, MPI_BYTE});
}

ncclResult_t ncclAllReduce(const void* from, void* to, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t comm, cudaStream_t /*stream*/) {
  const bool wide = type == ncclFloat64;
  if (operation != ncclSum || (!wide && type != ncclFloat32)) return ncclInvalidArgument;
  return add_transfer(comm, {from, to, count * (wide ? 8 : 4), 0, wide ? MPI_DOUBLE : MPI_FLOAT});
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) { return begin_call(*comm); }

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  if (comm->polls_to_go > 0) std::abort();
  return release(*comm);
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  ++shown.aborts;
  return release(*comm);
}

const char* ncclGetErrorString(ncclResult_t code) {
  return code == ncclRemoteError ? "a peer has gone" : "invalid usage of the stand-in";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return ""; }

/// A real GPU goes on working while its host waits for another host. The MPI transport calls this
/// while it waits, so the emulated stream advances here.
int MPI_Iprobe(int source, int tag, MPI_Comm comm, int* found, MPI_Status* status) {
  emulator::advance();
  return PMPI_Iprobe(source, tag, comm, found, status);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
