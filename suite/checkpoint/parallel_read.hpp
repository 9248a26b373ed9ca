#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/executor.hpp>

namespace fusedstep::checkpoint {

/// Reads contiguous datasets with `preadv` on several threads. HDF5 itself would use only one.
class ParallelRead {
 public:
  /// `expected_calls` is about how often `add` will be called.
  explicit ParallelRead(std::size_t expected_calls) { blocks_.reserve(expected_calls); }

  /// Plans to fill `bytes` from `position` in the file. They lie at `offset` in their array, and
  /// `run` adds their checksum to `sum`. Calls should come in the order of their positions.
  void add(std::int64_t position, std::span<std::byte> bytes, std::int64_t offset,
           std::uint64_t& sum);
  /// Does the reads. Each of the executor's threads, or for a GPU each of the host's, takes one
  /// region of the file. Throws `Damaged`.
  void run(const Executor& executor, const std::string& path);

 private:
  struct Block {
    std::span<std::byte> bytes;
    std::int64_t offset;
    std::uint64_t* sum;
    std::uint64_t checksum = 0;
  };
  /// Blocks that follow each other in the file, and are read by one system call.
  struct Batch {
    std::int64_t position;
    std::size_t first_block;
    std::size_t blocks = 0;
    std::int64_t bytes = 0;
  };
  struct ThreadWork {
    std::span<const Batch> batches;
    std::span<Block> all_blocks;
    int descriptor;
    int error = 0;

    void read();
    void read_batch(const Batch& batch);
  };

  std::vector<Block> blocks_;
  std::vector<Batch> batches_;
};

}  // namespace fusedstep::checkpoint
