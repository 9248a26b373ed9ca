#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <fusedstep/kernels/core/chunks.hpp>
#include <fusedstep/kernels/core/table.hpp>
#include <fusedstep/kernels/launch/launch.hpp>

namespace fusedstep::detail {

/// The chunks of a list of tensors, for a launch in which each item is one chunk. A tensor whose
/// size is given as 0 has no chunks.
class ChunkTable {
 public:
  ChunkTable(const Executor& executor, std::span<const std::int64_t> sizes, std::int64_t length)
      : executor_(executor),
        chunks_(executor, "fusedstep::chunks", split_into_chunks(sizes, length)),
        cost_(running_cost(chunks_.rows())) {}

  std::int64_t size() const { return std::ssize(chunks_.rows()); }
  const Chunk* resident() { return chunks_.resident(); }
  Work work(const char* label) const {
    return {.executor = executor_, .label = label, .items = size(), .cost_before = cost_.data()};
  }

 private:
  Executor executor_;
  Table<Chunk> chunks_;
  std::vector<std::int64_t> cost_;
};

}  // namespace fusedstep::detail
