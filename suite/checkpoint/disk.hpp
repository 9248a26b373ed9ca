#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Calls to the file system. A failure throws `std::runtime_error`, which names the path.
namespace fusedstep::checkpoint {

/// Owns the descriptor of an open file or folder.
class FileDescriptor {
 public:
  /// `flags` and `mode` are those of open(2).
  FileDescriptor(std::string path, int flags, unsigned mode = 0666);
  ~FileDescriptor();
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;

  int get() const { return descriptor_; }
  /// These two read and write a small file in one piece.
  std::string read_all() const;
  void write_at_start(std::string_view text) const;
  void sync() const;
  /// Has the system start writing dirty pages out, so that the disk works while more are written.
  void start_writing_back() const;
  /// Allocates the file's first `bytes` bytes if the file system can, so that no later write finds
  /// the disk full.
  void reserve(std::int64_t bytes) const;
  /// Throws unless the free space and this process's limit on a file's size allow `bytes`.
  void require_space(std::int64_t bytes) const;

  enum class Locking : std::uint8_t { got, busy, unsupported };
  /// Locks a file that is open for writing, until this object or the process ends. It is an fcntl
  /// lock, because on GPFS `flock` excludes only processes of the same node.
  Locking try_lock() const;

 private:
  [[noreturn]] void fail(int code) const;

  std::string path_;
  int descriptor_;
};

/// Renames a file, and returns once the new name would survive a loss of power.
void durable_rename(const std::string& from, const std::string& to);

}  // namespace fusedstep::checkpoint
