#pragma once

#include <span>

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

  void run();

 private:
  Table<ConvertRow> rows_;
  ChunkTable chunks_;
};

}  // namespace fusedstep::detail
