#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <fusedstep/kernels/core/chunk_table.hpp>

namespace fusedstep::detail {

struct ConvertRow {
  const void* from;
  void* to;
  DataType from_type, to_type;
};

/// An item is a chunk.
struct ConvertArgs {
  const Chunk* chunks;
  const ConvertRow* rows;
};

/// `convert`, planned once.
class Conversion {
 public:
  Conversion(const Executor& executor, std::span<const Tensor> from, std::span<const Tensor> to);

  /// Takes other tensors in place of the first, if they have the same sizes, and returns whether
  /// they have. Unlike planning anew, this does not wait for the device.
  bool rebind(std::span<const Tensor> from, std::span<const Tensor> to);
  void run();

 private:
  Executor executor_;
  Table<ConvertRow> rows_;
  std::vector<std::int64_t> sizes_;
  ChunkTable chunks_;
};

}  // namespace fusedstep::detail
