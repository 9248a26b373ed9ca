#pragma once

#include <string>

#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/job/knobs.hpp>

namespace fusedstep::suite {

/// What the tuners have found for a machine: a part for each, with its `settings`.
struct MachineProfile {
  std::string path;
  boost::json::object parts = {};
  boost::json::value about = {};

  /// Returns a digest of the settings, without what they were measured on.
  std::string digest() const;
};

/// Throws `std::invalid_argument` if the file is not a profile.
MachineProfile read_profile(const std::string& path);

/// Collective. Rank 0 reads the profile, and sends it to the others.
MachineProfile broadcast_profile(const Ranks& ranks, const std::string& path);

/// Collective. Returns the job's options, with the profile's values for the knobs that no flag set.
/// It warns of a part that was tuned on other hardware, and leaves out what cannot apply.
JobOptions profiled_options(const Job& job, const MachineProfile& profile);

/// Collective. Stores the knobs of one part as `tuned` has them, and keeps the other part.
void store_in_profile(const Job& tuned, results::OutputFile& file, const std::string& part,
                      const std::string& case_id, double speedup);

}  // namespace fusedstep::suite
