#pragma once

#include <cstdint>
#include <string>

#include <fusedstep/suite/checkpoint/header.hpp>

// A checkpoint's history is a text of the caller's that may differ between equal runs, such as step
// times. It is stored beside the checkpoint, so that equal state still gives an equal HDF5 file.
namespace fusedstep::checkpoint {

/// For "saved/step_00000005.h5", this is "saved/step_00000005.history".
std::string history_path(const std::string& checkpoint_path);

/// Returns a number that identifies a file's step and its arrays. A history's checksum includes
/// this number, so the history of another checkpoint counts as damaged.
std::uint64_t fingerprint_of(const Header& header);

/// Writes the history of the checkpoint that is about to be renamed from `written` to
/// `checkpoint_path`, with the same permissions. An empty history has no file.
void write_history(const std::string& written, const std::string& checkpoint_path,
                   std::uint64_t fingerprint, const std::string& history);

/// Returns an empty text if the checkpoint has no history. Throws `Damaged`.
std::string read_history(const std::string& checkpoint_path, const Header& header);

}  // namespace fusedstep::checkpoint
