#pragma once

#include <functional>
#include <string>

#include <fusedstep/results/report.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

/// Collective. Checks every kernel and codec against the reference, and all results against the
/// published digests: first on each rank alone, so that a faulty one cannot spoil the others', and
/// then on all together. Prints the outcome, and writes the report to `out` unless that is empty.
ExitCode verify(const Job& job, boost::json::object context, const std::string& out);

/// Checks the same cases on a job of one rank. Each result goes to `take`, which returns whether
/// to go on.
void verify_alone(const Job& job, const std::function<bool(const results::CaseResult&)>& take);

}  // namespace fusedstep::suite
