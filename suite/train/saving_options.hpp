#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <fusedstep/suite/checkpoint/checkpoint.hpp>

namespace fusedstep::suite {

/// When and where a training is saved.
struct SavingOptions {
  std::string folder = {};  ///< If it is empty, nothing is saved.
  /// The intervals between checkpoints, where 0 means never. If neither is set, it is one epoch.
  std::optional<std::int64_t> every_steps = {}, every_epochs = {};
  checkpoint::FolderOptions files = {};
  /// Whether flags have set these members of `files`. A resumed training otherwise keeps its own.
  bool has_keep = false, has_per_rank = false, has_layout = false;
  bool resume = false;
};

}  // namespace fusedstep::suite
