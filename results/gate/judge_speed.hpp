#pragma once

#include <fusedstep/results/gate/comparison.hpp>
#include <fusedstep/results/gate/pairing.hpp>

namespace fusedstep::results {

/// Whether both sides have measured the same thing.
bool has_speeds(const Pairing& pair);

/// For a pair that has speeds: same, faster, slower or inconclusive. `chance` is this case's share
/// of the chance that any interval is wrong.
Judged judge_speed(const Pairing& pair, const GateOptions& options, double chance);

}  // namespace fusedstep::results
