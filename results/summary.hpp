#pragma once

#include <string>
#include <string_view>

#include <fusedstep/results/report.hpp>

namespace fusedstep::results {

/// Formats what a run prints at its end: the table that suits its cases, then `caveat`, then each
/// tensor's error and the advice if the report has them.
std::string format_report(const Report& report, std::string_view caveat = "");

}  // namespace fusedstep::results
