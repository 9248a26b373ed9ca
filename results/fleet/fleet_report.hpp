#pragma once

#include <string>

#include <fusedstep/results/fleet/judge.hpp>
#include <fusedstep/results/report.hpp>

namespace fusedstep::results {

/// Sets the report's cases, one for each socket, GPU and link, and its `fleet`.
void fill_fleet_report(const Ledger& ledger, const FleetVerdict& verdict, Report& report);

/// For people. It ends with the lists of wrong, slow and silent hosts.
std::string format_fleet(const Ledger& ledger, const FleetVerdict& verdict);

}  // namespace fusedstep::results
