#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

#include <fusedstep/comm/mpi/handles.hpp>
#include <fusedstep/comm/mpi/liveness_check.hpp>
#include <fusedstep/comm/transport.hpp>

namespace fusedstep::detail {
namespace {

constexpr int tag = Transport::channels;

}  // namespace

bool ping_has_arrived(MPI_Comm communicator) {
  int found = 0;
  check(MPI_Iprobe(MPI_ANY_SOURCE, tag, communicator, &found, MPI_STATUS_IGNORE), "MPI_Iprobe");
  return found != 0;
}

std::vector<int> find_silent_ranks(MPI_Comm communicator) {
  using namespace std::chrono_literals;
  int rank = 0;
  int size = 0;
  check(MPI_Comm_rank(communicator, &rank), "MPI_Comm_rank");
  check(MPI_Comm_size(communicator, &size), "MPI_Comm_size");
  std::set<int> silent;
  for (int peer = 0; peer < size; ++peer) {
    if (peer == rank) continue;
    silent.insert(peer);
    // A failed send needs no handling: its rank stays in `silent`.
    MPI_Request request = MPI_REQUEST_NULL;
    if (MPI_Isend(nullptr, 0, MPI_BYTE, peer, tag, communicator, &request) == MPI_SUCCESS)
      MPI_Request_free(&request);
  }  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): freed instead of awaited
  const auto end = std::chrono::steady_clock::now() + 500ms;
  while (!silent.empty() && std::chrono::steady_clock::now() < end) {
    MPI_Status status;
    if (!ping_has_arrived(communicator)) {
      std::this_thread::sleep_for(200us);
    } else if (MPI_Recv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, tag, communicator, &status) ==
               MPI_SUCCESS) {
      silent.erase(status.MPI_SOURCE);
    }
  }
  return {silent.begin(), silent.end()};
}

std::string name_ranks(std::vector<int> ranks) {
  constexpr std::size_t most = 16;
  std::ranges::sort(ranks);
  ranks.erase(std::ranges::unique(ranks).begin(), ranks.end());
  std::string text = ranks.size() == 1 ? "rank" : "ranks";
  for (std::size_t i = 0; i < std::min(ranks.size(), most); ++i)
    text += concat(i == 0 ? " " : ", ", ranks[i]);
  return ranks.size() > most ? concat(text, " and ", ranks.size() - most, " more") : text;
}

}  // namespace fusedstep::detail
