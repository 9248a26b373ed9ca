#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/executor.hpp>

namespace fusedstep::checkpoint {

/// Reads contiguous datasets with `pread` on several threads. HDF5 itself would use only one.
class ParallelRead {
 public:
  /// Plans to fill `bytes` from `position` in the file. They lie at `offset` in their array, and
  /// `run` adds their checksum to `sum`.
  void add(std::int64_t position, std::span<std::byte> bytes, std::int64_t offset,
           std::uint64_t& sum);
  /// Does the reads. Each of the executor's threads takes one region of the file. Throws `Damaged`.
  void run(const Executor& executor, const std::string& path);

 private:
  struct Block {
    std::int64_t position;
    std::span<std::byte> bytes;
    std::int64_t offset;
    std::uint64_t* sum;
    std::uint64_t checksum = 0;
  };
  struct ThreadWork {
    std::span<Block> blocks;
    int descriptor;
    int error = 0;

    void read();
  };

  std::vector<Block> blocks_;
};

}  // namespace fusedstep::checkpoint
