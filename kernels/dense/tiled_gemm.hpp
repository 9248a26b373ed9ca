#pragma once

#include <cstdint>

#include <fusedstep/kernels/dense/dense.hpp>
#include <fusedstep/kernels/dense/panel.hpp>
#include <fusedstep/kernels/dense/quad.hpp>
#include <fusedstep/kernels/launch/block.hpp>

namespace fusedstep::detail {

/// Computes a GEMM on a GPU. An item is a square tile of the result, and has a thread block. The
/// block goes along the depth panel by panel, and each thread keeps its sums in registers, so each
/// sum is the same chain of fused multiply-adds as on a CPU. Nothing is added past the end of the
/// depth, since even 0 * 0 would turn a sum of -0 into +0.
///
/// The threads form a square, and each has `Patches` x `Patches` patches of 4 x 4 results. Its
/// patches are spread over the tile, so that neighbouring threads read neighbouring quads of a
/// panel, which are in different banks.
template <BlockTile Tile, int Patches, int PanelDepth>
struct TiledGemmBody {
  static constexpr int side = side_of(Tile);
  static constexpr int threads_on_side = side / Quad::length / Patches;
  static constexpr int block_threads = threads_on_side * threads_on_side;

  struct Panels {
    Panel<side, PanelDepth> left, right;
  };
  /// The block fills one pair of panels while it reads the other, so each pair takes one barrier.
  struct Shared {
    Panels buffers[2];
  };

  /// The place of a thread's first patch in the tile, in quads.
  struct Place {
    int row, column;
  };
  struct Patch {
    Quad rows[Quad::length];
  };
  struct Sums {
    Patch patches[Patches][Patches];
  };

  GemmArgs args;

  /// Returns how many of the indices from `first` on are below `size`, but at most `most`.
  FUSEDSTEP_INLINE static int existing(std::int64_t first, std::int64_t size, int most) {
    return static_cast<int>(min<std::int64_t>(size - first, most));
  }

  /// Returns the first row or column of a thread's patch, counted from the tile's.
  FUSEDSTEP_INLINE static int start_of(int place, int patch) {
    return (place + patch * threads_on_side) * Quad::length;
  }

  FUSEDSTEP_INLINE Sums biases(std::int64_t tile_row, int rows, Place place) const {
    Sums sums;
    FUSEDSTEP_UNROLL
    for (int i = 0; i < Patches; ++i) {
      const int row = start_of(place.row, i);
      const Quad bias =
          args.bias != nullptr ? Quad::load(args.bias + tile_row + row, 1, rows - row) : Quad{};
      FUSEDSTEP_UNROLL
      for (int r = 0; r < Quad::length; ++r) {
        const Quad start{{bias.value[r], bias.value[r], bias.value[r], bias.value[r]}};
        FUSEDSTEP_UNROLL
        for (int j = 0; j < Patches; ++j) sums.patches[i][j].rows[r] = start;
      }
    }
    return sums;
  }

  FUSEDSTEP_INLINE static void add_outer_product(Patch& patch, Quad left, Quad right) {
    FUSEDSTEP_UNROLL_HOT_LOOP
    for (int r = 0; r < Quad::length; ++r) {
      FUSEDSTEP_UNROLL_HOT_LOOP
      for (int c = 0; c < Quad::length; ++c) {
        float& sum = patch.rows[r].value[c];
        sum = __builtin_fmaf(left.value[r], right.value[c], sum);
      }
    }
  }

  FUSEDSTEP_INLINE static void add_step(Sums& sums, const Panels& panels, int step, Place place) {
    FUSEDSTEP_UNROLL_HOT_LOOP
    for (int i = 0; i < Patches; ++i) {
      FUSEDSTEP_UNROLL_HOT_LOOP
      for (int j = 0; j < Patches; ++j) {
        add_outer_product(sums.patches[i][j], panels.left.quad(start_of(place.row, i), step),
                          panels.right.quad(start_of(place.column, j), step));
      }
    }
  }

  FUSEDSTEP_INLINE static void add_steps(Sums& sums, const Panels& panels, int steps, Place place) {
    if (steps == PanelDepth) {
      FUSEDSTEP_UNROLL
      for (int step = 0; step < PanelDepth; ++step) add_step(sums, panels, step, place);
    } else {
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
      for (int step = 0; step < steps; ++step) add_step(sums, panels, step, place);
    }
  }

  /// Stores the first `rows` x `columns` results of a patch, along the way that is contiguous.
  FUSEDSTEP_INLINE static void write(const Patch& patch, const MatrixView& to, int rows,
                                     int columns) {
    const bool by_rows = to.row_stride != 1 || to.column_stride == 1;
    FUSEDSTEP_UNROLL
    for (int i = 0; i < Quad::length; ++i) {
      if (by_rows && i < rows) patch.rows[i].store(to.at(i, 0), to.column_stride, columns);
      const Quad column{{patch.rows[0].value[i], patch.rows[1].value[i], patch.rows[2].value[i],
                         patch.rows[3].value[i]}};
      if (!by_rows && i < columns) column.store(to.at(0, i), 1, rows);
    }
  }

  /// Applies the epilogue to the patch that starts at that row and column, and stores it.
  FUSEDSTEP_INLINE void finish(Patch patch, std::int64_t row, std::int64_t column) const {
    if (row >= args.rows || column >= args.columns) return;
    const int rows = existing(row, args.rows, Quad::length);
    const int columns = existing(column, args.columns, Quad::length);
    const MatrixView& masks = args.relu_mask;
    FUSEDSTEP_UNROLL
    for (int r = 0; r < Quad::length; ++r) {
      const Quad mask = masks.data != nullptr && r < rows
                            ? Quad::load(masks.at(row + r, column), masks.column_stride, columns)
                            : Quad{};
      FUSEDSTEP_UNROLL
      for (int c = 0; c < Quad::length; ++c) {
        float& x = patch.rows[r].value[c];
        x = args.epilogue(x, [&]() FUSEDSTEP_INLINE_LAMBDA { return mask.value[c]; });
      }
    }
    if (args.out.data != nullptr) write(patch, args.out.from(row, column), rows, columns);
    if (args.out_copy.data != nullptr) write(patch, args.out_copy.from(row, column), rows, columns);
  }

  template <class Block>
  FUSEDSTEP_INLINE void compute_tile(Block block, Shared& shared, std::int64_t item) const {
    const std::int64_t row_tiles = ceil_div(args.rows, side);
    const std::int64_t row = item % row_tiles * side;
    const std::int64_t column = item / row_tiles * side;
    const int rows = existing(row, args.rows, side);
    const int columns = existing(column, args.columns, side);
    const Place place{block.thread / threads_on_side, block.thread % threads_on_side};
    // A thread without results still copies its part of the panels.
    const bool has_results = start_of(place.row, 0) < rows && start_of(place.column, 0) < columns;

    using Copier = PanelCopier<side, PanelDepth, block_threads>;
    Copier left(args.left.from(row, 0), rows, block.thread);
    Copier right(args.right.from(0, column).transposed(), columns, block.thread);
    int steps = existing(0, args.depth, PanelDepth);
    left.fetch(steps);
    right.fetch(steps);
    Sums sums = biases(row, rows, place);
    int buffer = 0;
    for (std::int64_t next = PanelDepth; steps > 0; next += PanelDepth, buffer ^= 1) {
      Panels& panels = shared.buffers[buffer];
      left.store(panels.left, steps);
      right.store(panels.right, steps);
      block.synchronise();
      const int next_steps = existing(next, args.depth, PanelDepth);
      left.fetch(next_steps);
      right.fetch(next_steps);
      if (has_results) add_steps(sums, panels, steps, place);
      steps = next_steps;
    }

    FUSEDSTEP_UNROLL
    for (int i = 0; i < Patches; ++i) {
      FUSEDSTEP_UNROLL
      for (int j = 0; j < Patches; ++j)
        finish(sums.patches[i][j], row + start_of(place.row, i),
               column + start_of(place.column, j));
    }
  }

#ifdef FUSEDSTEP_MAY_LACK_FMA
  template <class Block>
  FUSEDSTEP_KERNEL_ENTRY __attribute__((target("fma"))) void compute_tile_with_fma(
      Block block, Shared& shared, std::int64_t item) const {
    compute_tile(block, shared, item);
  }
#endif

  template <class Block>
  FUSEDSTEP_INLINE void operator()(Block block, Shared& shared, std::int64_t item) const {
#ifdef FUSEDSTEP_MAY_LACK_FMA
    if (__builtin_cpu_supports("fma")) return compute_tile_with_fma(block, shared, item);
#endif
    compute_tile(block, shared, item);
  }
};

/// 64 threads with 4 x 4 results each. Few warps may share a multiprocessor, so the panels are deep
/// enough for one to hide the latency of the next.
using SmallTileGemm = TiledGemmBody<BlockTile::small, 1, 32>;
/// 256 threads with 8 x 8 results each. A block has a multiprocessor's registers to itself, since
/// with half of them it spills on some architectures.
using LargeTileGemm = TiledGemmBody<BlockTile::large, 2, 16>;

}  // namespace fusedstep::detail
