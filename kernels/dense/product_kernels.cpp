#include <fusedstep/kernels/dense/dense.hpp>
#include <fusedstep/kernels/dense/strip.hpp>

namespace fusedstep::detail {

struct ProductBody {
  static constexpr int rows = ProductArgs::tile_rows, width = Strip::parts * Strip::part_width;
  static_assert(width <= ProductArgs::overrun);
  using Value = Strip::Value;
  using Tile = RowOf<RowOf<Value, Strip::parts>, rows>;

  ProductArgs args;

  /// Rows past the matrix's end repeat its last.
  FUSEDSTEP_INLINE std::int64_t row_at(std::int64_t row) const { return min(row, args.rows - 1); }

  FUSEDSTEP_INLINE Tile multiply(std::int64_t row, std::int64_t column) const {
    Tile sums;
    const float* left[rows];
    FUSEDSTEP_UNROLL
    for (int r = 0; r < rows; ++r) {
      left[r] = args.left.at(row_at(row + r), 0);
      const float start = args.bias != nullptr ? args.bias[row_at(row + r)] : 0;
      for (Value& sum : sums.part[r].part) sum = splat<Value>(start);
    }
    const float* right = args.right.data + column;
    for (std::int64_t k = 0, along = 0; k < args.depth; ++k) {
      RowOf<Value, Strip::parts> theirs;
      FUSEDSTEP_UNROLL
      for (int p = 0; p < Strip::parts; ++p)
        theirs.part[p] = Strip::load(right + p * Strip::part_width);
      FUSEDSTEP_UNROLL
      for (int r = 0; r < rows; ++r) {
        FUSEDSTEP_UNROLL
        for (int p = 0; p < Strip::parts; ++p)
          sums.part[r].part[p] = Strip::fused(left[r][along], theirs.part[p], sums.part[r].part[p]);
      }
      along += args.left.column_stride;
      right += args.right.row_stride;
    }
    return sums;
  }

  FUSEDSTEP_INLINE Value finished(Value x, std::int64_t row, std::int64_t column) const {
    x = rounded_to(args.rounding, x);
    if (args.rectify) x = x < 0 ? Value{} : x;
    if (args.gate.data != nullptr) x = Strip::load(args.gate.at(row, column)) > 0 ? x : Value{};
    return x;
  }

  FUSEDSTEP_INLINE static void write(const MatrixView& to, std::int64_t row, std::int64_t column,
                                     const float* values, std::int64_t count) {
    if (to.column_stride == 1 && count == width) {
      for (int first = 0; first < width; first += Strip::part_width)
        Strip::store(to.at(row, column + first), Strip::load(values + first));
    } else if (to.data != nullptr) {
      for (std::int64_t i = 0; i < count; ++i) *to.at(row, column + i) = values[i];
    }
  }

  FUSEDSTEP_INLINE void make_tile(std::int64_t row, std::int64_t column) const {
    const Tile sums = multiply(row, column);
    const auto count = min<std::int64_t>(args.columns - column, width);
    FUSEDSTEP_UNROLL
    for (int r = 0; r < rows; ++r) {
      if (row + r >= args.rows) continue;
      float values[width];
      FUSEDSTEP_UNROLL
      for (int p = 0; p < Strip::parts; ++p) {
        const int first = p * Strip::part_width;
        Strip::store(values + first, finished(sums.part[r].part[p], row + r, column + first));
      }
      write(args.out, row + r, column, values, count);
      if (args.second_out.data != nullptr) write(args.second_out, row + r, column, values, count);
    }
  }

  template <class Wave>
  FUSEDSTEP_INLINE void make_item(Wave wave, std::int64_t item) const {
    const std::int64_t row = item % args.row_tiles() * rows;
    const std::int64_t begin = item / args.row_tiles() * args.item_columns;
    Strip::each(wave, min(args.columns - begin, args.item_columns),
                [&](std::int64_t first) FUSEDSTEP_INLINE_LAMBDA { make_tile(row, begin + first); });
  }

#if defined(__x86_64__) && !defined(__FMA__) && !defined(__AVX512F__) && !defined(__CUDACC__) && \
    !defined(__HIPCC__) && !defined(SYCL_LANGUAGE_VERSION)
  // Otherwise each multiply-add would be a call to the C library, for the same instruction.
  template <class Wave>
  FUSEDSTEP_KERNEL_ENTRY __attribute__((target("fma"))) void make_item_with_fma(
      Wave wave, std::int64_t item) const {
    make_item(wave, item);
  }

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    if (__builtin_cpu_supports("fma")) {
      make_item_with_fma(wave, item);
    } else {
      make_item(wave, item);
    }
  }
#else
  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    make_item(wave, item);
  }
#endif
};

template <class Action>
void with_body(const ProductArgs& args, const Action& action) {
  action(ProductBody{args});
}

template void run(ThisBackend, const Work&, const ProductArgs&);

}  // namespace fusedstep::detail
