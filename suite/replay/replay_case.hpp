#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/comm/options.hpp>
#include <fusedstep/kernels/optim/settings.hpp>
#include <fusedstep/kernels/optim/step_options.hpp>
#include <fusedstep/reference/comm/exchange.hpp>
#include <fusedstep/reference/core/array.hpp>

namespace fusedstep::suite {

/// The outcome that a case says it should have.
struct Expectation {
  std::optional<std::vector<std::vector<double>>> params;
  std::optional<std::vector<std::int64_t>> skipped;
  double rtol = 0;
  double atol = 0;
};

/// Explicit weights and gradients, with the settings of a distributed optimizer to run them
/// through.
struct ReplayCase {
  std::string rule;
  StepOptions step;                  ///< The guard is on. The seed is left to the job.
  std::vector<RuleOptions> options;  ///< The settings of each tensor.
  /// The seed is left to the job.
  AllReduceOptions exchange{.reduction = Reduction::mean, .guard = true};
  std::vector<reference::Array> params;
  std::vector<std::vector<reference::Worker>> steps;  ///< All have the same number of workers.
  Expectation expect;
  std::size_t file_hash = 0;  ///< The ranks compare it, to see that they read the same case.
};

/// Throws `std::invalid_argument`, with the place, for anything that could not be run.
ReplayCase read_replay_case(const std::string& path);

}  // namespace fusedstep::suite
