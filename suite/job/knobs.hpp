#pragma once

#include <functional>
#include <string>
#include <vector>

#include <fusedstep/results/json_node.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

/// A setting of a job that changes its speed and never a result. Flags, tuners, profiles and
/// reports all take their knobs from one table.
struct Knob {
  std::string name;
  std::string part;  ///< The tuner that searches for its value: "kernel" or "comm".
  std::string help;  ///< The help of its flag, or empty if no flag sets just this knob.
  /// Returns the value as a profile stores it, which is "auto" by default.
  std::function<boost::json::value(const JobOptions&)> get;
  /// Sets the value from a profile or a flag. Throws `std::invalid_argument` for a bad one.
  std::function<void(JobOptions&, const results::Node&)> set;
  /// Collective. Returns the values that a tuner tries, which all of the job's ranks can take.
  std::function<std::vector<boost::json::value>(const Job&)> candidates;

  /// Returns its flag, such as "--chunk-size".
  std::string flag() const;
  /// Returns whether `options` have another value than the default.
  bool is_changed(const JobOptions& options) const;
};

/// Returns the table of all knobs.
const std::vector<Knob>& knobs();

/// Collective. Returns the instruction sets that every rank has.
std::vector<std::string> common_simd(const Ranks& ranks);

}  // namespace fusedstep::suite
