#pragma once

#include <functional>
#include <string>
#include <vector>

#include <fusedstep/results/json_node.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

/// A setting of a job that changes speed and never a result. Flags, tuners, profiles and reports
/// all know it from here.
struct Knob {
  std::string name;
  std::string part;  ///< The tuner that turns it: "kernel" or "comm".
  std::string help;  ///< Empty if it has no flag of this name.
  /// "auto" stands for 0.
  std::function<boost::json::value(const JobOptions&)> get;
  /// Throws `std::invalid_argument` for what is of the wrong type.
  std::function<void(JobOptions&, const results::Node&)> set;
  /// Collective. What is worth trying on all of a job's ranks, beside what it has.
  std::function<std::vector<boost::json::value>(const Job&)> others;

  bool is_turned(const JobOptions& options) const;
};

const std::vector<Knob>& knobs();

/// Collective. The instruction sets that every rank has.
std::vector<std::string> common_simd(const Ranks& ranks);

}  // namespace fusedstep::suite
