#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <span>
#include <vector>

#include <fusedstep/comm/mpi/handles.hpp>
#include <fusedstep/comm/transport.hpp>

namespace fusedstep::detail {

/// The time that one wait has taken. A long pause between two looks was the caller's own, during
/// which the other ranks may have been waiting for this one, so it counts only in part.
class Stopwatch {
 public:
  double look(double longest_pause) {
    const Clock::time_point now = Clock::now();
    seconds_ +=
        std::min(std::chrono::duration<double>(now - last_.value_or(now)).count(), longest_pause);
    last_ = now;
    return seconds_;
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<Clock::time_point> last_;
  double seconds_ = 0;
};

/// One set of messages in flight.
struct Channel {
  std::vector<MPI_Request> requests;
  std::vector<int> peers;          ///< Of the requests.
  std::vector<std::byte> staging;  ///< For device memory: the receives, then the sends.
  std::vector<Message> staged_receives;
  Stopwatch waited;

  void prepare_staging(std::span<const Message> sends, std::span<const Message> receives) {
    std::size_t bytes = 0;
    for (const auto messages : {sends, receives}) {
      for (const Message& message : messages) bytes += message.bytes;
    }
    staging.resize(std::max(staging.size(), bytes));
    staged_receives.assign(receives.begin(), receives.end());
  }

  MPI_Request* add_request(int peer) {
    peers.push_back(peer);
    return &requests.emplace_back(MPI_REQUEST_NULL);
  }

  bool requests_have_ended() {
    if (requests.empty()) return true;
    int done = 0;
    check(
        MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE),
        "MPI_Testall");
    if (done == 0) return false;
    requests.clear();
    peers.clear();
    return true;
  }
};

}  // namespace fusedstep::detail
