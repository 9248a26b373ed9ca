#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/report.hpp>

namespace fusedstep::results {

/// Cases of `comm` as a table by size, followed by the sizes at which each codec wins and loses.
std::string format_comm_table(const std::vector<CaseResult>& cases);

}  // namespace fusedstep::results
