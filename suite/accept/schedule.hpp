#pragma once

#include <optional>
#include <vector>

#include <fusedstep/results/fleet/assessment.hpp>

namespace fusedstep::suite {

/// The pairs of hosts whose links are probed at the same time. No host is in two of them.
using Round = std::vector<results::HostPair>;

/// Returns the rounds in which hosts are paired. No pair occurs twice.
///
/// The first rounds follow a hypercube: round k pairs host i with i xor 2^(k-1). With four hosts,
/// round 1 pairs 0-1 and 2-3, and round 2 pairs 0-2 and 1-3. These log2(hosts) rounds cross every
/// level of a tree of switches, and further rounds cover all other pairs.
///
/// If `rounds` is unset, a fleet of up to 8 hosts gets all pairs, and a larger one only the
/// hypercube.
std::vector<Round> schedule_rounds(int hosts, std::optional<int> rounds);

/// Returns a round that gives suspect hosts more partners and retries slow links. It is empty once
/// nothing is in doubt.
Round follow_up_round(const results::FleetMeasurements& measurements,
                      const results::FleetAssessment& assessment, int pass);

/// Whether a host is silent or unreachable, and so is left out of further rounds.
bool has_dropped_out(const results::FleetMeasurements& measurements,
                     const results::FleetAssessment& assessment, int host);

/// How often a unit or link is probed in one pass before it counts as slow.
inline constexpr int max_attempts = 3;

}  // namespace fusedstep::suite
