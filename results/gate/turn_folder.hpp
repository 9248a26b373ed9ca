#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <fusedstep/results/store/launches.hpp>

// Reads what scripts/nightly leaves for the gate in a night's folder `.gate`. The folder is hidden,
// so its launches count neither as a night nor as new launches. docs/formats.md has its layout.
namespace fusedstep::results {

/// The launches in turns of tonight's program and one kept program.
struct KeptProgramTurns {
  struct Round {
    Launch old, next;
  };

  std::vector<Round> rounds = {};  ///< In the order of their launch.
  /// The launches of a round that was cut short. Only their results count, and not their times.
  std::vector<Launch> unpaired_old = {}, unpaired_next = {};
  /// Whether the two programs, their plans and their flags are the same, byte for byte.
  bool identical = false;
  bool is_script = false;     ///< Whether the kept program is a script, which starts another.
  std::string obstacle = {};  ///< Why no more rounds can be launched, or empty.
};

struct TurnFolder {
  bool first_night = false;  ///< Whether there was no baseline before this night.
  /// By the run id of the baseline's night whose program was kept.
  std::map<std::string, KeptProgramTurns> programs = {};
};

/// Reads the folder. Throws `std::invalid_argument` if it or a report in it cannot be read.
/// @param path The folder.
/// @param metric As for `summarize_case`.
TurnFolder read_turn_folder(const std::filesystem::path& path, const std::string& metric);

}  // namespace fusedstep::results
