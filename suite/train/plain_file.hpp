#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fusedstep::suite {

/// Shows the best speed of a disk, as a limit for checkpoints. It writes one file from a small
/// buffer and syncs it, or reads the file into that buffer.
class PlainFile {
 public:
  explicit PlainFile(std::string path);

  const std::string& path() const { return path_; }
  /// Writes a new file, which then replaces the previous one.
  void write(std::int64_t bytes) const;
  void read(std::int64_t bytes);

 private:
  std::string path_;
  std::vector<float> buffer_;
};

/// Evicts a synced file from the page cache, so that the next read comes from the disk.
void drop_from_cache(const std::string& path);

}  // namespace fusedstep::suite
