#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <fusedstep/results/gate/estimate.hpp>
#include <fusedstep/results/store/case_summary.hpp>

// The statistics of a retest: which cases are launched again, and the sequential test on an old and
// a new program that are launched in turns. As in estimate.hpp, values are logarithms, and a
// positive change is a regression.
namespace fusedstep::results {

/// Returns whether one measure of a case is suspicious enough for a retest. A needless retest costs
/// only time, so this asks whether a slowdown is plausible, and not whether it is proven.
/// @param samples The baseline's launches and tonight's.
/// @param threshold The smallest change that counts.
bool could_be_slower(const LogSamples& samples, double threshold);

/// One launch of each program: log(new / old) of the time, of its ratio to the limit loop, and of
/// its ratio to the baseline, in the order of `RelativeTo`. A measure that is absent is NaN.
using TurnRound = std::array<double, 3>;

/// The test looks at the data from this many rounds on, and never beyond `max_turn_rounds`.
inline constexpr std::size_t min_turn_rounds = 4;
inline constexpr std::size_t max_turn_rounds = 200;

/// What the rounds say about the new program.
struct TurnResult {
  enum class Decision : std::uint8_t { open, slower, not_slower };

  Decision decision = Decision::open;
  std::size_t rounds = 0;  ///< How many rounds were used. If it is 0, there is no estimate.
  RelativeTo measure = RelativeTo::none;  ///< The measure that decided, or else the steadiest.
  /// The change in that measure, and the bounds that the test holds against it.
  double change = 0, low = 0, high = 0;
  /// Whether a single test at 95% confidence would call the new program slower.
  bool leans_slower = false;
};

/// Looks at the rounds after every second one, and returns the first decision. Rounds after that
/// decision do not change it.
/// @param rounds In the order of their launch. The program that goes first must alternate.
/// @param threshold The smallest change that counts.
/// @param suspects How many cases are being retested, which share the rate of false alarms.
TurnResult judge_turns(std::span<const TurnRound> rounds, double threshold, std::size_t suspects);

}  // namespace fusedstep::results
