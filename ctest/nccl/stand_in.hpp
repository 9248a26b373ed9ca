#pragma once

#include <atomic>
#include <climits>

// The stand-in is a strict imitation of the NCCL calls that the transport makes, on the emulated
// GPU and over MPI's world. It is a libnccl.so.2 of its own, which `with_nccl_stand_in` preloads.
// Nothing is buffered, and the two ends of a message must have one length. A non-blocking
// communicator's group reaches the stream only after it has been polled for. As in NCCL, two ranks
// cannot connect during a capture, and a communicator is not freed before its graphs are.
namespace fusedstep::test {

/// What the stand-in exports as `fusedstep_nccl_stand_in`, for tests to set and read.
struct NcclStandIn {
  /// Makes the next group hang, and its communicator report an error while it runs.
  std::atomic<bool> breaks_next_group = false;
  std::atomic<int> groups = 0;
  /// The groups of non-blocking communicators, for each of which NCCL starts a thread.
  std::atomic<int> group_threads = 0;
  std::atomic<int> aborts = 0;
  /// The communicators that have been made, and whose abort or destruction has not yet returned.
  std::atomic<int> communicators = 0;
  /// The fewest CPUs in the mask of a thread that made a call in which NCCL starts threads.
  std::atomic<int> fewest_cpus_of_parent = INT_MAX;
  /// The number of CPUs in the mask of the last thread that polled another thread's communicator.
  std::atomic<int> cpus_of_watchdog = 0;
};

}  // namespace fusedstep::test
