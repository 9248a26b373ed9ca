#pragma once

#include <string>

#include <fusedstep/suite/checkpoint/checkpoint.hpp>

namespace fusedstep::checkpoint {

/// The shortest text that reads back as the same number.
std::string exact_text(double number);

/// The caller's, and all of the optimizer's that a result depends on, apart from its rates.
Settings settings_of(const DistributedOptimizer& optimizer, const Run& run);

/// Refuses what a file cannot hold.
void require_storable(const Settings& texts);

/// Refuses, and names every difference.
void require_same_settings(const Settings& saved, const Settings& now);

}  // namespace fusedstep::checkpoint
