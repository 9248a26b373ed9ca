#pragma once

#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/dense/backward.hpp>
#include <fusedstep/kernels/dense/dense.hpp>

namespace fusedstep::detail {

/// Returns whether an executor runs the GEMM in tiles through shared memory, as a CUDA GPU and the
/// emulated one do.
bool has_tiled_gemm(const Executor& executor);

/// Returns the tile that suits a GPU for a result of this shape.
BlockTile block_tile_for(std::int64_t rows, std::int64_t columns);

/// Cuts a GEMM into items, and launches it.
/// @param executor Runs the kernel.
/// @param label The name that profilers show.
/// @param args The product and its epilogue. `item_columns` and `first_item` are set here.
/// @param hooks Their `progress` is called after each launch.
void launch_gemm(const Executor& executor, const char* label, GemmArgs args,
                 const ComputeHooks& hooks = {});

}  // namespace fusedstep::detail
