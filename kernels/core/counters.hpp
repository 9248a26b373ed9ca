#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/verdict.hpp>
#include <fusedstep/kernels/launch/launch.hpp>

// The replays of a CUDA graph run none of the host's code, so a kernel has to count them.
namespace fusedstep::detail {

/// Adds `amount` to a counter in the executor's memory, modulo 2^64. A null counter is left out.
struct CounterChange {
  std::uint64_t* counter = nullptr;
  std::int64_t amount = 0;
  /// Whether the counter is set to `amount` instead.
  bool replaces = false;
};

/// The arguments of the kernel that changes a few counters. It has one item.
struct CountArgs {
  CounterChange changes[3];
  /// If this flag is set, nothing changes.
  OverflowFlag unless = {};
};

/// Changes the counters, in order with the executor's other kernels.
inline void change_counters(const Executor& executor, const CountArgs& args) {
  launch({.executor = executor, .label = "fusedstep::count", .items = 1}, args);
}

}  // namespace fusedstep::detail
