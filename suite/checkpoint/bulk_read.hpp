#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/executor.hpp>

namespace fusedstep::checkpoint {

/// Values that lie in one run of a file, read past HDF5, which would use only one thread.
class BulkRead {
 public:
  /// `position` is in the file, and `offset` in the array, to whose `sum` their checksum is added.
  void add(std::int64_t position, std::span<std::byte> bytes, std::int64_t offset,
           std::uint64_t& sum);
  /// Each of the executor's threads takes one stretch of the file. Throws `Damaged`.
  void run(const Executor& executor, const std::string& path);

 private:
  struct Block {
    std::int64_t position;
    std::span<std::byte> bytes;
    std::int64_t offset;
    std::uint64_t* sum;
    std::uint64_t found = 0;
  };
  struct Stretch {
    std::span<Block> blocks;
    int descriptor;
    int error = 0;

    void read();
  };

  std::vector<Block> blocks_;
};

}  // namespace fusedstep::checkpoint
