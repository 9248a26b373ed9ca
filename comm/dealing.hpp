#pragma once

#include <functional>
#include <span>
#include <vector>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep {

/// Returns how many logical workers each rank should host, so that the slowest rank ends as early
/// as it can. Give the result to `AllReduceOptions::deal`.
/// @param workers The number of logical workers on all ranks together.
/// @param speeds The speed of each rank. Only their ratios count, and a rank of speed 0 gets none.
/// @throws std::invalid_argument If a speed is negative or not finite, or if none is above 0.
std::vector<int> deal_by_speed(int workers, std::span<const double> speeds);

/// Has all ranks repeat some work at the same time, and returns for each rank how often it does
/// that work in a second. This is collective.
/// @param transport Connects the ranks.
/// @param work One worker's forward and backward pass. On a GPU, it must wait for its kernels.
/// @param seconds How long to measure.
std::vector<double> measure_speeds(Transport& transport, const std::function<void()>& work,
                                   double seconds = 0.25);

}  // namespace fusedstep
