#pragma once

#include <map>
#include <string>

#include <fusedstep/results/fleet/ledger.hpp>

namespace fusedstep::suite {

/// Reads a typed file of the format fusedstep-floors/1, for `results::Standards`.
std::map<std::string, results::Figures> read_floors(const std::string& path);

}  // namespace fusedstep::suite
