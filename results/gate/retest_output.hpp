#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/gate/comparison.hpp>

// Puts the outcome of retests into words.
namespace fusedstep::results {

/// Returns "code", "machine", "noise" or "undecided".
std::string_view to_string(Retest::Cause cause);

/// Returns the note of a retested case, such as "code: +15.2% against the kept program in 8
/// rounds".
std::string retest_note(const Retest& retest);

/// Returns a sentence for each cause that was found, and then the comparison's remarks.
std::vector<std::string> retest_sentences(const Comparison& comparison);

json::object to_json(const Retest& retest);

}  // namespace fusedstep::results
