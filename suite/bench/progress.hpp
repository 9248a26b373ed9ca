#pragma once

#include <cstddef>
#include <string>

namespace fusedstep::suite {

/// A bar on a terminal, and plain lines in a log, for the work that starts now. An empty `what`
/// ends it.
void show_progress(std::size_t done, std::size_t total, const std::string& what);

}  // namespace fusedstep::suite
