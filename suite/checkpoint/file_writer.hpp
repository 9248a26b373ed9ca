#pragma once

#include <string>
#include <vector>

#include <fusedstep/suite/checkpoint/disk.hpp>
#include <fusedstep/suite/checkpoint/file.hpp>

namespace fusedstep::checkpoint {

/// Writes values to a file that `create_file` has made. Small writes that follow each other in one
/// dataset are joined in a buffer.
class FileWriter {
 public:
  /// `descriptor` is the same file. Having been opened before HDF5 writes, its sync reports any of
  /// those writes that fails. With `parallel_ranks`, this and `finish` are collective.
  FileWriter(const std::string& path, const FileDescriptor& descriptor,
             const Transport* parallel_ranks)
      : file_(path, File::Access::write, parallel_ranks), descriptor_(descriptor) {}

  /// The dataset's name must stay valid until `finish`.
  void write(Location location, std::span<const std::byte> bytes);
  /// Closes the file, and returns once all values are on the disk.
  void finish();

 private:
  void write_now(Location location, std::span<const std::byte> bytes);
  void flush();

  File file_;
  const FileDescriptor& descriptor_;
  std::vector<std::byte> buffer_;
  Location buffer_location_;
};

}  // namespace fusedstep::checkpoint
