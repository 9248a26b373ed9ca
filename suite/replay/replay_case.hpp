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

struct Expectation {
  std::optional<std::vector<std::vector<double>>> params;
  std::optional<std::vector<std::int64_t>> skipped;
  double rtol = 0;
  double atol = 0;
};

/// Explicit tensors to take through the exchange and an optimizer.
struct ReplayCase {
  std::string rule;
  StepOptions step;                  ///< With the guard, but without the seed.
  std::vector<RuleOptions> options;  ///< By tensor.
  AllReduceOptions exchange{.reduction = Reduction::mean, .guard = true};  ///< Without the seed.
  std::vector<reference::Array> params;
  std::vector<std::vector<reference::Worker>> steps;  ///< All have the same number of workers.
  Expectation expect;
  std::size_t file_hash = 0;  ///< For ranks to learn whether they read the same.
};

/// Throws `std::invalid_argument`, with the place, for anything that could not be run.
ReplayCase read_replay_case(const std::string& path);

}  // namespace fusedstep::suite
