#pragma once

#include <vector>

#include <fusedstep/results/store/launches.hpp>

// Finds the launches that both sides of a comparison hold.
namespace fusedstep::results {

Fingerprint fingerprint_of(const Report& report);

/// Removes the launches that `others` holds too, unless that would leave none, and returns how many
/// it removed. A launch is recognised in its own file, in a copy of that, and in a baseline.
std::size_t drop_shared(std::vector<Launch>& launches, const std::vector<Launch>& others);

}  // namespace fusedstep::results
