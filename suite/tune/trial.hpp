#pragma once

#include <functional>
#include <vector>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep::tune {

/// Collective. Runs a trial, and returns each rank's result. If the trial throws on some ranks,
/// those rethrow their own exception, and the others throw a `std::runtime_error` about the first.
std::vector<double> run_trial(Transport& transport, const std::function<double()>& trial);

}  // namespace fusedstep::tune
