#pragma once

#include <string>
#include <vector>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/file.hpp>

namespace fusedstep::checkpoint {

/// Runs `work`, and has what it says of a file start with the file's path.
template <class Work>
decltype(auto) about(const std::string& path, const Work& work) {
  try {
    return work();
  } catch (const Damaged& error) {
    throw Damaged(detail::concat(path, " is damaged: ", error.what()));
  } catch (const std::invalid_argument& error) {
    throw Refusal(detail::concat(path, ": ", error.what()));
  }
}

/// Bytes of an array, and where in its dataset they lie.
struct Match {
  Extent extent;
  std::int64_t stored;
};

/// A file that is open for reading.
struct Source {
  explicit Source(const std::string& path)
      : file(path, File::Access::read), header(file.read_header()) {}

  /// What it has of some bytes of an array, in order.
  std::vector<Match> find(const std::string& array, Extent wanted) const;
  /// Reads all of a dataset.
  bool is_whole(const std::string& array);

  File file;
  Header header;
};

}  // namespace fusedstep::checkpoint
