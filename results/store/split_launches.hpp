#pragma once

#include <functional>

#include <fusedstep/results/store/report_files.hpp>

namespace fusedstep::results {

/// Splits the report of a sweep that launched each point several times. `take` is called for each
/// launch, with a report of that launch's times, and all of these have the same run id. Any other
/// report is passed to `take` unchanged.
void split_launches(NamedReport named, const std::function<void(const NamedReport&)>& take);

}  // namespace fusedstep::results
