#include <algorithm>
#include <chrono>
#include <limits>

#include <fusedstep/kernels/core/trials.hpp>

namespace fusedstep::detail {

std::vector<double> time_in_turns(std::size_t candidates, const Trial& trial, const Turns& turns) {
  // The limit ends a turn even if the clock is too coarse to see a run.
  const int max_runs = std::max(turns.min_runs, 256);
  std::vector<double> shortest(candidates, std::numeric_limits<double>::infinity());
  for (int round = 0; round < turns.rounds; ++round) {
    for (std::size_t turn = 0; turn < candidates; ++turn) {
      const std::size_t candidate = round % 2 == 0 ? turn : candidates - 1 - turn;
      double spent = 0;
      for (int runs = 0; runs < max_runs; ++runs) {
        if (runs >= turns.min_runs && spent >= turns.min_seconds) break;
        const double seconds = trial(candidate);
        shortest[candidate] = std::min(shortest[candidate], seconds);
        spent += seconds;
      }
    }
  }
  return shortest;
}

std::size_t pick_fastest(std::span<const double> seconds, double min_gain) {
  const auto fastest = std::ranges::min_element(seconds);
  return *fastest < seconds.front() * (1 - min_gain) ? fastest - seconds.begin() : 0;
}

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace fusedstep::detail
