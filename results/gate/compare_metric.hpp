#pragma once

#include <fusedstep/results/gate/comparison.hpp>
#include <fusedstep/results/gate/pairing.hpp>

namespace fusedstep::results {

/// Whether both sides have measured the same metric, and ran alike.
bool has_common_metric(const CasePair& pair);

/// Compares the metric of a pair for which `has_common_metric` holds. The outcome is same, faster,
/// slower or inconclusive. The interval has the confidence 1 - `alpha`.
CaseComparison compare_metric(const CasePair& pair, const GateOptions& options, double alpha);

}  // namespace fusedstep::results
