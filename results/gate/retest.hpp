#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/gate/comparison.hpp>
#include <fusedstep/results/gate/turn_folder.hpp>

// The second stage of a nightly job. Cases that could be slower than the baseline are launched
// again, in turns with the program that made the baseline, to tell the code from the machine and
// from noise. The verdict depends only on the files, so it can be worked out again at any time.
namespace fusedstep::results {

/// The cases that need more rounds with one kept program.
struct Suspects {
  std::string run_id;  ///< The baseline's night whose program was kept.
  /// The values of --filter that select the cases, for the kept program and for tonight's.
  std::string old_filter, next_filter;
  std::size_t count = 0;
};

/// Revises a comparison by the launches in turns, and returns the suspects that are still open. A
/// retest can clear only the verdict `slower`, and never changed bits or a failure.
/// @param comparison The comparison of `base` and `next`.
/// @param base The baseline's launches.
/// @param next Tonight's launches.
/// @param turns What has been launched in turns so far.
std::vector<Suspects> apply_retests(Comparison& comparison, const std::vector<Launch>& base,
                                    const std::vector<Launch>& next, const TurnFolder& turns);

}  // namespace fusedstep::results
