#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace fusedstep::suite {

/// How a training is monitored. No result depends on these options.
struct TraceOptions {
  /// The file that gets the digest of each tensor after each step, or empty for none.
  std::string trace = {};
  /// Steps between two lines of the monitor, or 0 for none. By default, a twentieth of all.
  std::optional<std::int64_t> monitor_every = {};
  /// Steps between two comparisons of the ranks' weights, or 0 for only one at the end.
  std::int64_t agree_every = 100;
  /// If set, the job's planted fault comes after this step, and not in the check.
  std::optional<std::int64_t> fault_step = {};
};

}  // namespace fusedstep::suite
