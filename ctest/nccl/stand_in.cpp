#include <atomic>
#include <cstring>
#include <list>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include <mpi.h>
#include <nccl.h>

#include <fusedstep/comm/nccl/transport.hpp>
#include <fusedstep/ctest/nccl/stand_in.hpp>
#include <fusedstep/kernels/emulator/gpu.hpp>

namespace emulator = fusedstep::detail::emulator;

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
  MPI_Comm world = MPI_COMM_NULL;
  std::thread::id owner = std::this_thread::get_id();
  std::atomic<int> polls_to_go = 0;
  std::atomic<ncclResult_t> error = ncclSuccess;
  std::atomic<bool> ended = false;
  std::shared_ptr<Group> waiting;
  std::list<std::shared_ptr<Group>> given_up;  ///< MPI may still write to these.
};

namespace {

constexpr int polls_for_a_call = 3;

std::list<ncclComm> communicators;
std::shared_ptr<Group> open_group;
ncclComm* open_comm = nullptr;
bool breaks_next = false;
std::atomic<int> groups = 0;
std::atomic<int> aborts = 0;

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

ncclResult_t add_transfer(ncclComm* comm, Transfer transfer) {
  if (open_group == nullptr || comm->ended || comm->polls_to_go > 0) return ncclInvalidUsage;
  for (const void* address : {transfer.from, static_cast<const void*>(transfer.to)}) {
    if (address != nullptr && !emulator::owns(address)) return ncclInvalidArgument;
  }
  if (transfer.peer < 0 || transfer.peer >= comm->size) return ncclInvalidArgument;
  open_comm = comm;
  open_group->transfers.push_back(std::move(transfer));
  return ncclSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  std::memset(id, 'n', sizeof(*id));
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* made, int size, ncclUniqueId id, int /*rank*/,
                                    ncclConfig_t* config) {
  if (config->blocking != 0 || id.internal[sizeof(id) - 1] != 'n') return ncclInvalidArgument;
  ncclComm& comm = communicators.emplace_back();
  comm.size = size;
  if (size > 1) MPI_Comm_dup(MPI_COMM_WORLD, &comm.world);
  comm.polls_to_go = polls_for_a_call;
  *made = &comm;
  return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  if (comm->ended) std::abort();  // The real one has been freed.
  const bool moves = comm->polls_to_go > 0 && std::this_thread::get_id() == comm->owner;
  if (moves) --comm->polls_to_go;
  if (moves && comm->polls_to_go == 0 && comm->waiting != nullptr) {
    emulator::enqueue([comm, group = std::move(comm->waiting)] { return work_on(*comm, group); });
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
  ++groups;
  group->broken = std::exchange(breaks_next, false);
  comm->waiting = std::move(group);
  comm->polls_to_go = polls_for_a_call;
  return ncclInProgress;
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

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  comm->polls_to_go = polls_for_a_call;
  return ncclInProgress;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  if (comm->ended.exchange(true) || comm->polls_to_go > 0) std::abort();
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  ++aborts;
  if (comm->ended.exchange(true)) std::abort();
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t code) {
  return code == ncclRemoteError ? "a peer has gone" : "the stand-in was misused";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return ""; }

/// A real GPU goes on working while its host waits for another host. The MPI transport calls this
/// while it waits, so the emulated stream advances here.
int MPI_Iprobe(int source, int tag, MPI_Comm comm, int* found, MPI_Status* status) {
  emulator::advance();
  return PMPI_Iprobe(source, tag, comm, found, status);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

namespace fusedstep {

// The linker takes these two before those of the library.
std::shared_ptr<Transport> nccl_transport(const std::shared_ptr<Transport>& host,
                                          const Executor& executor, const NcclOptions& options) {
  return detail::open_nccl_transport(host, executor, options, executor.is_emulated());
}

std::string nccl_library() { return "a stand-in for NCCL"; }

void test::break_next_nccl_group() { breaks_next = true; }

int test::nccl_groups() { return groups; }

int test::nccl_aborts() { return aborts; }

}  // namespace fusedstep
