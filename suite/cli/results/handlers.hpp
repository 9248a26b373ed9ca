#pragma once

#include <string_view>

#include <fusedstep/suite/cli/results/request.hpp>

// The work of each command that reads reports. Each function writes the request's outputs and
// returns the exit code, or throws `std::invalid_argument` for bad input.
namespace fusedstep::suite {

int run_compare(const ResultRequest& request);
int run_pin(const ResultRequest& request);
int run_merge(const ResultRequest& request);
int run_history(const ResultRequest& request);
/// Runs the command `report`.
int run_page(const ResultRequest& request);
int run_export(const ResultRequest& request);

/// Prints "fusedstep: LINE" on standard error.
void print_notice(std::string_view line);

}  // namespace fusedstep::suite
