#pragma once

#include <fusedstep/suite/checkpoint/checkpoint.hpp>

namespace fusedstep::checkpoint {

/// Returns the library's settings and the caller's as one map. Where both have a name, the caller's
/// gets the prefix "run.".
Settings merge_settings(Settings library, const Settings& caller);

/// Refuses texts that HDF5 cannot hold as the attributes of one group.
void require_storable(const Settings& texts);

/// Refuses settings that differ, and names each difference with both values.
void require_same_settings(const Settings& saved, const Settings& now);

}  // namespace fusedstep::checkpoint
