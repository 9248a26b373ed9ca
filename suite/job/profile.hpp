#pragma once

#include <string>

#include <fusedstep/suite/job/knobs.hpp>

namespace fusedstep::suite {

/// What the tuners have found for a machine: a part for each, with its `settings`.
struct MachineProfile {
  std::string path;
  boost::json::object parts = {};
  boost::json::value about = {};

  /// Of the settings alone.
  std::string digest() const;
};

/// Throws `std::invalid_argument` for what is no profile.
MachineProfile read_profile(const std::string& path);

/// Collective. Rank 0 reads it for all.
MachineProfile share_profile(const Ranks& ranks, const std::string& path);

/// Collective. The job's options, with the profile's settings for the knobs that are not pinned.
/// It warns of a part that was tuned on other hardware, and leaves out what cannot apply.
JobOptions profiled_options(const Job& job, const MachineProfile& profile);

/// Collective. Stores the knobs of one part as `tuned` has them, and keeps the other part.
void store_in_profile(const Job& tuned, const std::string& path, const std::string& part,
                      const std::string& case_id, double speedup);

}  // namespace fusedstep::suite
