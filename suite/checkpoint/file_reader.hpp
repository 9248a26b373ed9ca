#pragma once

#include <string>
#include <vector>

#include <fusedstep/suite/checkpoint/file.hpp>

namespace fusedstep::checkpoint {

/// A range of an array that a file holds.
struct StoredRange {
  Extent extent;
  std::int64_t dataset_offset;  ///< Where the range starts in the dataset, which may be packed.
};

/// A checkpoint file that is open for reading, with its header.
struct FileReader {
  explicit FileReader(const std::string& path)
      : file(path, File::Access::read), header(file.read_header()) {}

  /// Returns the parts of `wanted`, a range of an array, that this file holds, in order.
  std::vector<StoredRange> find(const std::string& array, Extent wanted) const;
  /// Reads all of a dataset, and returns whether it matches its checksum.
  bool checksum_holds(const std::string& array);

  File file;
  Header header;
};

/// Returns the reason to give for a dataset that does not match its checksum.
inline std::string checksum_mismatch(const std::string& array) {
  return "the checksum of " + array + " does not hold";
}

}  // namespace fusedstep::checkpoint
