#pragma once

#include <vector>

#include <fusedstep/comm/mpi/handles.hpp>
#include <fusedstep/comm/staging.hpp>
#include <fusedstep/comm/stopwatch.hpp>

namespace fusedstep::detail {

/// One set of messages in flight.
struct Channel {
  std::vector<MPI_Request> requests;
  std::vector<int> peers;    ///< The peer of each request.
  std::size_t receives = 0;  ///< How many of the requests, the first ones, are receives.
  Staging staging;
  std::vector<std::byte> gathered;  ///< The buffer of `all_gather`.
  Stopwatch waited;

  MPI_Request* add_request(int peer) {
    peers.push_back(peer);
    return &requests.emplace_back(MPI_REQUEST_NULL);
  }

  bool test_requests() {
    if (requests.empty()) return true;
    int done = 0;
    check(
        MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE),
        "MPI_Testall");
    if (done == 0) return false;
    requests.clear();
    peers.clear();
    receives = 0;
    return true;
  }

  /// Cancels the receives that no message has matched yet. MPI cannot take back a send.
  void cancel_receives() {
    int finalized = 0;
    MPI_Finalized(&finalized);
    for (std::size_t i = 0; finalized == 0 && i < receives; ++i) {
      if (requests[i] != MPI_REQUEST_NULL) MPI_Cancel(&requests[i]);
    }
    receives = 0;
  }
};

}  // namespace fusedstep::detail
