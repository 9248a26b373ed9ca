#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/kernels/optim/settings.hpp>
#include <fusedstep/reference/comm/all_reduce.hpp>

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
  RuleOptions options;
  std::vector<RuleOptions> overrides;  ///< By tensor.
  std::string codec = "exact";
  std::vector<reference::Values> params;
  std::vector<std::vector<reference::Worker>> steps;  ///< All have the same number of workers.
  Expectation expect;
  std::size_t file_hash = 0;  ///< For ranks to learn whether they read the same.
};

/// Throws `std::invalid_argument`, with the place, for anything that could not be run.
ReplayCase read_replay_case(const std::string& path);

}  // namespace fusedstep::suite
