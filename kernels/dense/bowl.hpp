#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <fusedstep/kernels/core/chunk_table.hpp>

namespace fusedstep::detail {

/// Sums over weights.
struct BowlScore {
  double squares = 0;  ///< Of their distances to their targets.
  double right = 0;    ///< How many have their target's sign.
};

/// One worker's turn.
struct BowlDraw {
  std::int64_t step = 0;
  int worker = 0;
  float samples = 0;
  float scale = 1;  ///< Multiplies the gradient.
};

struct BowlRow {
  const void* weights;
  DataType type;
};

/// An item is a chunk.
struct BowlArgs {
  const Chunk* chunks;
  const BowlRow* rows;
  void* const* gradients;
  std::uint64_t seed;
  BowlDraw draw;
  BowlScore* scores;
};

/// A synthetic objective for weights of any shapes: half their squared distance to seeded targets,
/// which each sample sees through noise of its own.
class Bowl {
 public:
  /// The values of a chunk, whose sums have a fixed shape.
  static constexpr int block = 16384;

  /// The weights are f32, bf16 or f16.
  Bowl(const Executor& executor, std::span<const Tensor> weights, std::uint64_t seed);

  /// Writes the sums over the samples to those of the f32 `gradients` that are given. Waits.
  BowlScore run(const BowlDraw& draw, std::span<const Tensor> gradients = {});

 private:
  Executor executor_;
  std::uint64_t seed_;
  std::vector<std::int64_t> sizes_;
  ChunkTable chunks_;
  Table<BowlRow> rows_;
  Table<void*> gradients_;
  Buffer scores_;
  std::vector<BowlScore> host_scores_;
};

}  // namespace fusedstep::detail
