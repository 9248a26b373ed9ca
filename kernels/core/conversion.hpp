#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <fusedstep/kernels/core/chunk_table.hpp>

namespace fusedstep::detail {

/// One pair of tensors, as the kernel sees it. It skips a pair whose `from` is null.
struct ConvertRow {
  const void* from;
  void* to;
  DataType from_type, to_type;
};

/// The arguments of the conversion kernel. Each item is one chunk.
struct ConvertArgs {
  const Chunk* chunks;
  const ConvertRow* rows;
};

/// Does the work of `convert` with tables that are built once, for use in every step.
class Conversion {
 public:
  Conversion(const Executor& executor, std::span<const Tensor> from, std::span<const Tensor> to);

  /// Switches to other tensors of the same sizes. Returns false, and changes nothing, if the sizes
  /// differ. On a GPU, where replacing a `Conversion` would wait for the device, any pair may also
  /// be absent.
  bool rebind(std::span<const Tensor> from, std::span<const Tensor> to);
  /// Launches the conversion, and does not wait for it.
  void run();

 private:
  Executor executor_;
  Table<ConvertRow> rows_;
  std::vector<std::int64_t> sizes_;
  ChunkTable chunks_;
};

}  // namespace fusedstep::detail
