#pragma once

#include <functional>

#include <fusedstep/results/store/report_files.hpp>

namespace fusedstep::results {

/// Of a sweep with several launches of each point, `take` gets a report for each launch, all of one
/// run, with that launch's times. Any other report is given as it is.
void split_launches(NamedReport named, const std::function<void(const NamedReport&)>& take);

}  // namespace fusedstep::results
