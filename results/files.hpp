#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace fusedstep::results {

inline constexpr std::string_view standard_output = "/dev/stdout";

/// Returns a file's contents. Throws `std::invalid_argument` if it cannot be read or is longer than
/// `max_bytes`.
std::string read_file(const std::string& path, std::int64_t max_bytes);

/// Whether the path is a pipe or device, which can be written only once and not replaced.
bool is_stream(const std::string& path);

/// Throws `std::invalid_argument` if `write_file` would fail. Changes nothing.
void require_writable(const std::string& path);

/// Replaces a file atomically: the text goes to a temporary file, which is synced and renamed. A
/// symbolic link is followed, and a stream is written directly. Throws `std::runtime_error` on
/// failure.
void write_file(const std::string& path, std::string_view text);

/// Hands a file's contents, piece by piece, to the function that it is called with.
using FileContents = std::function<void(const std::function<void(std::string_view)>& append)>;

/// A file that a command writes once or several times, as it does with a report after each case.
class OutputFile {
 public:
  /// `keep_earlier` is for a default name, which another job may be using too. A file at `path`
  /// that this object has not written is then renamed to NAME.1.EXT, NAME.2.EXT and so on, instead
  /// of being replaced.
  OutputFile(std::string path, bool keep_earlier)
      : path_(std::move(path)), keep_earlier_(keep_earlier) {}

  const std::string& path() const { return path_; }

  /// Replaces the file's contents as `write_file` does.
  void write(std::string_view text);
  /// Does the same for contents that are too large to hold in memory.
  void write_in_pieces(const FileContents& contents);

 private:
  std::string path_;
  bool keep_earlier_;
  /// The inode and modification time (seconds, nanoseconds) of the file that was written last.
  std::array<std::int64_t, 3> last_written_{};
};

/// Ignores SIGPIPE and SIGXFSZ, so that a write to a closed pipe or beyond the file size limit
/// returns an error instead of killing the process. A program's `main` calls this first.
void ignore_write_signals();

/// Writes to standard output and flushes it. Throws `std::runtime_error` on failure.
void print(std::string_view text);

/// Writes to standard error, and ignores a failure.
void print_to_stderr(std::string_view text);

}  // namespace fusedstep::results
