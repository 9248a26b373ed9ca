#pragma once

#include <string>
#include <string_view>

#include <fusedstep/results/report.hpp>

namespace fusedstep::results {

/// All that a run prints at its end: the table that suits its cases, a caveat, then each tensor's
/// errors and the advice, if it has those.
std::string format_report(const Report& report, std::string_view caveat = "");

}  // namespace fusedstep::results
