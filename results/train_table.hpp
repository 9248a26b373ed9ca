#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/report.hpp>

namespace fusedstep::results {

/// Formats trainings as a table for people, with a legend.
std::string format_train_table(const std::vector<const CaseResult*>& cases);

}  // namespace fusedstep::results
