#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/report.hpp>

namespace fusedstep::results {

/// Formats cases of `comm` as a table, followed by the message sizes at which each codec wins and
/// loses.
std::string format_comm_table(const std::vector<CaseResult>& cases);

}  // namespace fusedstep::results
