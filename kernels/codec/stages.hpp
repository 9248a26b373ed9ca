#pragma once

#include <cstddef>
#include <cstdint>

#include <fusedstep/kernels/core/chunks.hpp>

// The three kernels of an exchange. Each works on a run of consecutive blocks.
namespace fusedstep::detail {

/// Where a block starts, were all blocks laid end to end.
struct alignas(16) BlockPlace {
  std::int64_t value;  ///< In an arena of the tensors.
  std::int64_t wire;   ///< In bytes, when encoded.
};

/// Residuals and messages given with a run start at its first block.
struct BlockRun {
  int codec;
  const Chunk* blocks;
  const BlockPlace* places;
  std::int64_t count;
  BlockPlace start;
  /// By tensor. The blocks of a null one are left out of all stages.
  float* const* results;
};

/// One array for each of several workers.
template <class Value>
struct Strided {
  Value* first;
  std::int64_t stride;
};

/// Stage 1: each local worker encodes its gradient plus its residual.
/// An item is one block of one worker.
struct EncodeArgs {
  BlockRun run;
  Strided<const float* const> gradients;  ///< By tensor. Null stands for zeros.
  Strided<float> residuals;
  Strided<std::byte> messages;
};

/// Stages 2 and 3: the owner adds all workers' messages, divides, and encodes again with the second
/// residual. An item is a block.
struct ReduceArgs {
  BlockRun run;
  int workers, first_local, local_count;
  Strided<const std::byte> local;   ///< The messages of this rank's workers.
  Strided<const std::byte> remote;  ///< Those of the others, in order.
  float divisor;
  float* residual;
  std::byte* message;
};

/// Stage 4: every rank decodes the owners' messages into the results. An item is a block.
struct DecodeArgs {
  BlockRun run;
  const std::byte* message;
};

}  // namespace fusedstep::detail
