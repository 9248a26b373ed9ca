#pragma once

#include <optional>
#include <vector>

#include <fusedstep/results/fleet/judge.hpp>

namespace fusedstep::suite {

/// Pairs that exchange at once. No host is in two.
using Round = std::vector<results::HostPair>;

/// No pair meets twice. The first rounds join hosts 1, 2, 4, ... places apart, and so cross each
/// level of a tree of switches. Without `rounds` those are all, unless there are at most 8 hosts:
/// then, as with enough rounds, every pair meets.
std::vector<Round> schedule_rounds(int hosts, std::optional<int> rounds);

/// Gives suspects more partners, and bad links another try. Empty once nothing is in doubt.
Round follow_up_round(const results::Ledger& ledger, const results::FleetVerdict& verdict,
                      int pass);

/// Whether a host is past helping with exchanges.
bool has_dropped_out(const results::Ledger& ledger, const results::FleetVerdict& verdict, int host);

/// That something slow gets in a pass, before it is believed.
inline constexpr int most_looks = 3;

}  // namespace fusedstep::suite
