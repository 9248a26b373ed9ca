#pragma once

#include <functional>
#include <span>
#include <vector>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep {

/// For `AllReduceOptions::deal`: how many workers each rank should host, so that the last to end
/// does so soonest. Only the ratios of the speeds count, and a rank of speed 0 gets none.
std::vector<int> deal_by_speed(int workers, std::span<const double> speeds);

/// Collective. All ranks repeat `work` at once, for about `seconds`, and learn how often each does
/// it in a second. `work` must have ended when it returns.
std::vector<double> measure_speeds(Transport& transport, const std::function<void()>& work,
                                   double seconds = 0.25);

}  // namespace fusedstep
