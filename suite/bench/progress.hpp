#pragma once

#include <cstddef>
#include <string>

namespace fusedstep::suite {

/// Shows that the work `what` starts now: as a bar on a terminal, and as a plain line in a log. An
/// empty `what` clears the bar.
void show_progress(std::size_t done, std::size_t total, const std::string& what);

}  // namespace fusedstep::suite
