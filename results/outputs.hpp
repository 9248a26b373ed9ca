#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Protects users' files: an output may replace only an earlier output of the same kind.
namespace fusedstep::results {

enum class OutputKind : std::uint8_t {
  report,
  merged_sweep,  ///< A report that `merge` wrote. `merge` replaces no other report.
  baseline,
  profile,
  trace,
  comparison,
  history,
  page,
  exported,
  machine_info,
  shapes,
  inspection,
  trace_difference,
  replay_outcome,
  weights
};

/// Throws `std::invalid_argument`, naming `flag`, if the path cannot be written or holds something
/// other than an output of this kind. An empty file may be replaced. Changes nothing.
void require_replaceable(const std::string& path, OutputKind kind, std::string_view flag);

}  // namespace fusedstep::results
