#pragma once

#include <fusedstep/suite/cli/results/output_flags.hpp>

// The arguments that say which reports a command reads, and how it compares them. Each function
// adds them to a command's parser, which stores their values in `request`.
namespace fusedstep::suite {

/// Adds only the positional list of reports.
void add_report_paths(CLI::App& app, ResultRequest& request);
void add_compare_flags(CLI::App& app, ResultRequest& request);
void add_pin_flags(CLI::App& app, ResultRequest& request);
void add_history_flags(CLI::App& app, ResultRequest& request);
void add_page_flags(CLI::App& app, ResultRequest& request);

/// Throws `std::invalid_argument` if the parsed flags contradict each other.
void validate_flags(const ResultRequest& request);

}  // namespace fusedstep::suite
