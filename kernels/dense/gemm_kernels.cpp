#include <fusedstep/kernels/dense/dense.hpp>
#include <fusedstep/kernels/dense/tile_columns.hpp>
#include <fusedstep/kernels/dense/tiled_gemm.hpp>

namespace fusedstep::detail {

/// Computes a GEMM without shared memory, one tile at a time. A tile is six rows by `width`
/// columns, and its sums stay in registers along the whole depth: with AVX2 they take 12 of the 16.
struct GemmBody {
  static constexpr int rows = GemmArgs::tile_rows,
                       width = TileColumns::vectors * TileColumns::vector_width;
  static_assert(width <= GemmArgs::padding);
  using Value = TileColumns::Value;
  using Tile = RowOf<RowOf<Value, TileColumns::vectors>, rows>;

  GemmArgs args;

  /// A tile that reaches past the matrix repeats the last row, so that its loop needs no branch.
  FUSEDSTEP_INLINE std::int64_t clamped_row(std::int64_t row) const {
    return min(row, args.rows - 1);
  }

  /// Returns left * right + bias for the tile at that row and column. Each turn along the depth
  /// adds the outer product of a column of `left` and a row of `right`.
  FUSEDSTEP_INLINE Tile multiply(std::int64_t row, std::int64_t column) const {
    Tile sums;
    const float* left[rows];
    FUSEDSTEP_UNROLL
    for (int r = 0; r < rows; ++r) {
      left[r] = args.left.at(clamped_row(row + r), 0);
      const float start = args.bias != nullptr ? args.bias[clamped_row(row + r)] : 0;
      for (Value& sum : sums.part[r].part) sum = splat<Value>(start);
    }
    const float* right = args.right.data + column;
    for (std::int64_t k = 0, left_offset = 0; k < args.depth; ++k) {
      RowOf<Value, TileColumns::vectors> right_values;
      FUSEDSTEP_UNROLL
      for (int p = 0; p < TileColumns::vectors; ++p)
        right_values.part[p] = TileColumns::load(right + p * TileColumns::vector_width);
      FUSEDSTEP_UNROLL
      for (int r = 0; r < rows; ++r) {
        FUSEDSTEP_UNROLL
        for (int p = 0; p < TileColumns::vectors; ++p)
          sums.part[r].part[p] = TileColumns::multiply_add(
              left[r][left_offset], right_values.part[p], sums.part[r].part[p]);
      }
      left_offset += args.left.column_stride;
      right += args.right.row_stride;
    }
    return sums;
  }

  FUSEDSTEP_INLINE Value epilogue(Value x, std::int64_t row, std::int64_t column) const {
    return args.epilogue(x, [&]() FUSEDSTEP_INLINE_LAMBDA {
      return TileColumns::load(args.relu_mask.at(row, column));
    });
  }

  /// Stores `count` results in a row of `to`: as vectors if they fill a contiguous row of the tile,
  /// and otherwise one by one.
  FUSEDSTEP_INLINE static void write(const MatrixView& to, std::int64_t row, std::int64_t column,
                                     const float* values, std::int64_t count) {
    if (to.column_stride == 1 && count == width) {
      for (int first = 0; first < width; first += TileColumns::vector_width)
        TileColumns::store(to.at(row, column + first), TileColumns::load(values + first));
    } else if (to.data != nullptr) {
      for (std::int64_t i = 0; i < count; ++i) *to.at(row, column + i) = values[i];
    }
  }

  FUSEDSTEP_INLINE void compute_tile(std::int64_t row, std::int64_t column) const {
    const Tile sums = multiply(row, column);
    const auto count = min<std::int64_t>(args.columns - column, width);
    FUSEDSTEP_UNROLL
    for (int r = 0; r < rows; ++r) {
      if (row + r >= args.rows) continue;
      float values[width];
      FUSEDSTEP_UNROLL
      for (int p = 0; p < TileColumns::vectors; ++p) {
        const int first = p * TileColumns::vector_width;
        TileColumns::store(values + first, epilogue(sums.part[r].part[p], row + r, column + first));
      }
      write(args.out, row + r, column, values, count);
      if (args.out_copy.data != nullptr) write(args.out_copy, row + r, column, values, count);
    }
  }

  template <class Wave>
  FUSEDSTEP_INLINE void compute_item(Wave wave, std::int64_t item_in_launch) const {
    const std::int64_t item = args.first_item + item_in_launch;
    const std::int64_t row = item % args.row_tiles() * rows;
    const std::int64_t begin = item / args.row_tiles() * args.item_columns;
    TileColumns::for_each(wave, min(args.columns - begin, args.item_columns),
                          [&](std::int64_t first)
                              FUSEDSTEP_INLINE_LAMBDA { compute_tile(row, begin + first); });
  }

#ifdef FUSEDSTEP_MAY_LACK_FMA
  template <class Wave>
  FUSEDSTEP_KERNEL_ENTRY __attribute__((target("fma"))) void compute_item_with_fma(
      Wave wave, std::int64_t item) const {
    compute_item(wave, item);
  }

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    if (__builtin_cpu_supports("fma")) {
      compute_item_with_fma(wave, item);
    } else {
      compute_item(wave, item);
    }
  }
#else
  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    compute_item(wave, item);
  }
#endif
};

template <class Action>
void with_body(const GemmArgs& args, const Action& action) {
#ifdef FUSEDSTEP_HAS_BLOCKS
  if (args.block_tile == BlockTile::large) {
    action(LargeTileGemm{args});
  } else {
    action(SmallTileGemm{args});
  }
#else
  action(GemmBody{args});
#endif
}

template void run(ThisBackend, const Work&, const GemmArgs&);

}  // namespace fusedstep::detail
