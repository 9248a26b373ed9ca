#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/report.hpp>
#include <fusedstep/suite/sweep/points.hpp>

namespace fusedstep::suite {

/// Adds to `report` the finished points of the earlier sweep in `path`, with that sweep's warnings.
/// A wrong point is finished too, since a second try could hide it. Throws `std::invalid_argument`
/// if that sweep is not the same as this one, or has a finished point that is not among `points`.
void resume_sweep(const std::string& path, const std::vector<const Point*>& points,
                  results::Report& report);

}  // namespace fusedstep::suite
