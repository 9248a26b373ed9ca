#pragma once

#include <string>

#include <fusedstep/suite/checkpoint/state_layout.hpp>

namespace fusedstep::checkpoint {

/// Collective. Writes a state's arrays to the file at `path` and syncs it. The file is this rank's
/// own if `options.per_rank`, and otherwise that of all ranks. `header` comes with the step and the
/// texts. Returns the file's `fingerprint_of` on rank 0.
std::uint64_t write_checkpoint(Transport& transport, const StateLayout& layout, Header header,
                               const std::string& path, const FolderOptions& options);

}  // namespace fusedstep::checkpoint
