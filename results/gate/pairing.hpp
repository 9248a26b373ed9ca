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
  /// It is false if the sides ran on other ranks, threads, devices or transports.
  bool compares_times = true;
  /// For a case of one side only: whether the other side ran its computation in another way.
  bool other_side_has_it = false;
  /// For a case of one side only: what the other side has a similar case with, such as "another
  /// seed".
  std::string_view near_miss = {};
};

/// Pairs the cases that do the same work, and then those of an id that has exactly one case left on
/// each side. Cases that are still left are paired without their times if they have the same
/// computation. A pinned base is held to more: its cases must run again on the same ranks and
/// device, and their times count even after a change of the threads or the transport.
std::vector<CasePair> pair_cases(const std::vector<Launch>& base, const std::vector<Launch>& next);

}  // namespace fusedstep::results
