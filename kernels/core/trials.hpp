#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

// A trial is a short timed run of one candidate for a choice that affects only speed. Noise can
// only lengthen a run, so a candidate is judged by its shortest. Candidates take turns, so that a
// busy moment does not fall on one of them alone.
namespace fusedstep::detail {

/// Says how often each candidate runs.
struct Turns {
  /// Each candidate has one turn in a round. Every other round goes backwards, as in A B, B A.
  int rounds = 4;
  /// A turn has at least this many runs.
  int min_runs = 1;
  /// A turn goes on until its runs have taken this long. With 0, the number of runs is fixed, as it
  /// must be if a trial is collective.
  double min_seconds = 0;
  /// The runs that end within this much of a turn's start are not counted.
  double warm_up_seconds = 0;
};

/// Runs a candidate once, and returns the seconds that it took. Tests give one that runs nothing.
using Trial = std::function<double(std::size_t candidate)>;

/// Returns the shortest time of each candidate.
std::vector<double> time_in_turns(std::size_t candidates, const Trial& trial,
                                  const Turns& turns = {});

/// Returns the position of the shortest time. The first is the default, and it stays unless another
/// is shorter by more than the fraction `min_gain`.
std::size_t pick_fastest(std::span<const double> seconds, double min_gain = 0.03);

/// Has each round pick its fastest candidate. The default is chosen once it has won `turns.rounds`
/// of them, and another once it has won twice as many. A core's speed can jump between two levels
/// within milliseconds, as while it wakes its 512-bit units or shares itself with another hardware
/// thread. One lucky turn would then decide among shortest times, but it does not decide here.
std::size_t vote_in_turns(std::size_t candidates, const Trial& trial, const Turns& turns,
                          double min_gain = 0.03);

/// Runs `work`, and returns the seconds that it took.
double seconds_of(const std::function<void()>& work);

}  // namespace fusedstep::detail
