#pragma once

#include <vector>

#include <fusedstep/results/store/launches.hpp>

// Finds the launches that both sides of a comparison hold.
namespace fusedstep::results {

Fingerprint fingerprint_of(const Report& report);

/// Removes the launches that are also in `others`, unless none would be left, and returns how many
/// it removed. A launch is recognised in its own file, in a copy, in a baseline, and as a share
/// in its merged report.
std::size_t remove_duplicates(std::vector<Launch>& launches, const std::vector<Launch>& others);

}  // namespace fusedstep::results
