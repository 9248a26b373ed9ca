#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <fusedstep/suite/cli/command_line.hpp>

// Ranks that were given different work would wait for each other for ever. These collective
// functions refuse that with a `SharedFailure`.
namespace fusedstep::suite {

/// Requires `mine` to be the same on all ranks. The error calls the texts `what`, and shows the
/// first line in which they differ.
void require_same(const Ranks& ranks, const std::string& mine, std::string_view what);

/// Requires the same command, the same cases and the same flags where they affect collectives.
void require_same_work(const Ranks& ranks, const CommandLine& line, const std::vector<Case>& cases);

}  // namespace fusedstep::suite
