#pragma once

#include <string>

#include <fusedstep/results/fleet/assessment.hpp>
#include <fusedstep/results/report.hpp>

namespace fusedstep::results {

/// Fills the report with a case for each socket, GPU and link, and with the host lists of
/// `Report::fleet`.
void fill_fleet_report(const FleetMeasurements& measurements, const FleetAssessment& assessment,
                       Report& report);

/// Formats what `accept` prints: the spread of each metric, the cause of each fault, and the lists
/// of wrong, slow and silent hosts.
std::string format_fleet(const FleetMeasurements& measurements, const FleetAssessment& assessment);

}  // namespace fusedstep::results
