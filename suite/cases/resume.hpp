#pragma once

#include <string>

#include <fusedstep/results/report.hpp>
#include <fusedstep/suite/cases/case.hpp>

// What `run --resume` takes over from the report of an earlier launch.
namespace fusedstep::suite {

/// Copies to `report` the cases of the report at `path`, if that exists, and the warnings under
/// which they were timed. Throws `std::invalid_argument` if that report is of another run.
void resume_report(const std::string& path, results::Report& report);

/// Returns whether an earlier result is kept, so that its case is not run again. A wrong result is
/// always kept. A right one is kept if it was checked, and on the inputs that the case has now.
bool can_keep_result(const results::CaseResult& earlier, const Case& definition);

}  // namespace fusedstep::suite
