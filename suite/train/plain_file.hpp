#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fusedstep::suite {

/// What a disk does at best: one file, written from a small buffer and synced, or read into it.
class PlainFile {
 public:
  explicit PlainFile(std::string path);

  const std::string& path() const { return path_; }
  /// A new file, which then replaces the last.
  void write(std::int64_t bytes) const;
  void read(std::int64_t bytes);

 private:
  std::string path_;
  std::vector<float> buffer_;
};

/// Has the next read of a synced file come from the disk.
void drop_from_cache(const std::string& path);

}  // namespace fusedstep::suite
