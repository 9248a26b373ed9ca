#include <algorithm>
#include <chrono>
#include <limits>

#include <fusedstep/kernels/core/trials.hpp>

namespace fusedstep::detail {
namespace {

constexpr double never_timed = std::numeric_limits<double>::infinity();

/// Gives each candidate a turn, and lowers its entry of `shortest` to its shortest run.
void run_round(int round, const Trial& trial, const Turns& turns, std::vector<double>& shortest) {
  // The limit ends a turn even if the clock is too coarse to see a run.
  const int max_runs = std::max(turns.min_runs, 1024);
  for (std::size_t turn = 0; turn < shortest.size(); ++turn) {
    const std::size_t candidate = round % 2 == 0 ? turn : shortest.size() - 1 - turn;
    double spent = 0;
    double best = never_timed;
    for (int runs = 0; runs < max_runs; ++runs) {
      if (runs >= turns.min_runs && spent >= turns.min_seconds) break;
      const double seconds = trial(candidate);
      best = spent < turns.warm_up_seconds ? seconds : std::min(best, seconds);
      spent += seconds;
    }
    shortest[candidate] = std::min(shortest[candidate], best);
  }
}

}  // namespace

std::vector<double> time_in_turns(std::size_t candidates, const Trial& trial, const Turns& turns) {
  std::vector<double> shortest(candidates, never_timed);
  for (int round = 0; round < turns.rounds; ++round) run_round(round, trial, turns, shortest);
  return shortest;
}

std::size_t pick_fastest(std::span<const double> seconds, double min_gain) {
  const auto fastest = std::ranges::min_element(seconds);
  return *fastest < seconds.front() * (1 - min_gain) ? fastest - seconds.begin() : 0;
}

std::size_t vote_in_turns(std::size_t candidates, const Trial& trial, const Turns& turns,
                          double min_gain) {
  std::vector<int> wins(candidates);
  for (int round = 0;; ++round) {
    std::vector<double> shortest(candidates, never_timed);
    run_round(round, trial, turns, shortest);
    const std::size_t winner = pick_fastest(shortest, min_gain);
    if (++wins[winner] >= (winner == 0 ? 1 : 2) * turns.rounds) return winner;
  }
}

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace fusedstep::detail
