#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace fusedstep::suite {

/// Which facts of the launch an id shows. Only sweeps depart from the defaults.
struct IdStyle {
  bool shows_ranks = true;
  /// Whether the workers are shown even if there is one for each rank.
  bool always_shows_workers = false;
  std::optional<int> threads = {};
};

/// The parts of an id, which names a case in reports and matches it across them.
struct CaseId {
  std::string command = {}, operation = {};
  /// The options that the id shows, and the device unless that is the CPU.
  std::map<std::string, std::string> settings = {};
  int ranks = 1;
  /// The logical workers, if the case exchanges anything.
  std::optional<std::int64_t> workers = {};

  /// Returns such as "comm/allreduce/bytes=1024/codec=sign/ranks=2/workers=4". The parts after the
  /// operation are sorted by name, and the user's home folder is written as ~.
  std::string text(const IdStyle& style = {}) const;
};

}  // namespace fusedstep::suite
