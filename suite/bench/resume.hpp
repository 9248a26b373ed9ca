#pragma once

#include <string>

#include <fusedstep/results/report.hpp>
#include <fusedstep/suite/bench/case.hpp>

// What `run --resume` takes over from the report of an earlier launch.
namespace fusedstep::suite {

/// Gives `report` the cases of the one at `path`, if there is one, and the warnings under which
/// they were timed. Throws `std::invalid_argument` if that is of another run.
void resume_report(const std::string& path, results::Report& report);

/// Whether an earlier result stands, so that its case is not run again. A wrong one always does,
/// and a right one if it was checked on the input that the case has now.
bool is_settled(const results::CaseResult& earlier, const Case& definition);

}  // namespace fusedstep::suite
