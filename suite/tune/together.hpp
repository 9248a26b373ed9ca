#pragma once

#include <functional>
#include <string>
#include <vector>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep::detail {

/// Collective. Runs a trial, and returns each rank's figure. If it throws anywhere, all ranks
/// throw: each its own exception, or else a `std::runtime_error` that names the first.
std::vector<double> try_together(Transport& transport, const std::function<double()>& trial);

}  // namespace fusedstep::detail
