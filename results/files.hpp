#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fusedstep::results {

inline constexpr std::string_view standard_output = "/dev/stdout";

/// Throws `std::invalid_argument` if the file cannot be read or is longer than `max_bytes`.
std::string read_file(const std::string& path, std::int64_t max_bytes);

/// Whether the path is a pipe or device, which can be written only once and not replaced.
bool is_stream(const std::string& path);

/// Throws `std::invalid_argument` if `write_file` would fail. Changes nothing.
void require_writable(const std::string& path);

/// Writes a temporary file, syncs it and renames it, so that the path never holds half of the text.
/// A symbolic link is followed, and a stream is written directly.
void write_file(const std::string& path, std::string_view text);

/// For an output under a default name. From now on, `write_file` replaces only what this process
/// has written at that path. Any other file there is kept as NAME.1.EXT, NAME.2.EXT and so on.
void keep_earlier_files(const std::string& path);

/// For a program's `main`. A write to a reader that has left, or beyond the limit on a file's size,
/// then fails like any other, and does not end the process.
void let_writes_fail();

/// Writes to standard output at once, and throws if that fails.
void print(std::string_view text);

/// Writes to standard error. Work goes on if nobody can read it.
void print_aside(std::string_view text);

}  // namespace fusedstep::results
