#pragma once

#include <fusedstep/suite/bench/source_gradients.hpp>

namespace fusedstep::suite {

/// Collective. Runs every step of the case's gradient files through its all-reduce, from residuals
/// of zero, and adds each tensor's error and the growth of the residuals to `result`. It overwrites
/// `sources`.
void study_gradients(const Job& job, const WorkloadConfig& config, const SourceGradients& sources,
                     results::CaseResult& result);

}  // namespace fusedstep::suite
