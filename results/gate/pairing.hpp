#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/store/launches.hpp>

namespace fusedstep::results {

/// One case in each launch of a side, from the oldest launch to the newest.
using CaseSummaries = std::vector<const CaseSummary*>;

/// One case on both sides of a comparison. One of the sides may be empty.
struct CasePair {
  std::string name;
  CaseSummaries base, next;
};

/// Pairs the cases that have equal keys, or whose files have only moved. If exactly one case of an
/// id is then left on each side, as after a change of the thread count, those two are paired too.
std::vector<CasePair> pair_cases(const std::vector<Launch>& base, const std::vector<Launch>& next);

}  // namespace fusedstep::results
