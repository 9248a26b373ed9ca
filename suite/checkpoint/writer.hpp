#pragma once

#include <string>

#include <fusedstep/suite/checkpoint/state.hpp>

namespace fusedstep::checkpoint {

/// Collective. Writes and syncs the file at `path`, which is this rank's own if `per_rank`, and
/// else that of all. `header` has the step and the notes. On rank 0 it returns the file's
/// `fingerprint_of`.
std::uint64_t write_checkpoint(Transport& transport, State& state, Header header,
                               const std::string& path, const FolderOptions& options);

}  // namespace fusedstep::checkpoint
