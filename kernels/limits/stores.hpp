#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <fusedstep/kernels/limits/traffic.hpp>

// A limit must be the least time, so its loop writes results with the faster kind of store.
namespace fusedstep::detail {

/// The seconds that some passes take with each kind of store. Both are 0 if they were not timed.
struct StoreTimes {
  double ordinary = 0, streaming = 0;
  /// The bytes that the passes read and write.
  std::int64_t bytes = 0;
};

/// Returns the passes with an ordinary store for each non-temporal one.
std::vector<Traffic> with_ordinary_stores(std::span<const Traffic> passes);

/// Runs the passes as they are and with ordinary stores, unless that is the same on this executor,
/// or they are so small that they stay in the caches.
StoreTimes time_stores(const Executor& executor, std::span<const Traffic> passes);

/// Returns whether to stream, given each rank's times. The slowest rank decides. Streaming is the
/// default for passes that outgrow the caches, and the default gives way only to a clear gain.
bool limit_streams(std::span<const StoreTimes> by_rank);

}  // namespace fusedstep::detail
