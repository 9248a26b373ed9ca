#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/store/launches.hpp>

namespace fusedstep::results {

/// From the oldest launch to the newest.
using Readings = std::vector<const Reading*>;

/// One case on the two sides of a comparison, of which one may lack it.
struct Pairing {
  std::string name;
  Readings base, next;
};

/// Pairs equal keys, and cases whose files have only moved. If that leaves one of an id on each
/// side, such as on other threads, those are a pair too.
std::vector<Pairing> pair_cases(const std::vector<Launch>& base, const std::vector<Launch>& next);

}  // namespace fusedstep::results
