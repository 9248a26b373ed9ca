// The matrix product by itself, against the reference. dense_test.cpp has it inside a perceptron.
#include <algorithm>
#include <cmath>
#include <limits>

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/dense/gemm.hpp>
#include <fusedstep/reference/dense/perceptron.hpp>

namespace fusedstep::test {
namespace {

using detail::BlockTile;

/// A product and its epilogue. The matrices are row-major, and `bias` and `mask` may be empty.
struct GemmProblem {
  std::int64_t rows, columns, depth;
  Values left = {}, right = {}, bias = {}, mask = {};
  DataType rounding = DataType::f32;
  bool relu = false;

  static GemmProblem drawn(std::int64_t rows, std::int64_t columns, std::int64_t depth,
                           Random& random) {
    return {rows, columns, depth, random.values(rows * depth), random.values(depth * columns)};
  }

  Values expected() const {
    const Values sums =
        reference::matrix_product(left, right, bias.empty() ? Values(rows) : bias, columns);
    Values results = reference::values_of<float>(array_of(sums, rounding));
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (relu && results[i] < 0) results[i] = 0;
      if (!mask.empty()) results[i] = mask[i] > 0 ? results[i] : 0;
    }
    return results;
  }
};

/// How a matrix lies in memory.
struct MatrixLayout {
  bool transposed = false;
  std::int64_t spacing =
      1;  ///< The distance between neighbours in a row, or in a transposed column.
  bool aligned =
      false;  ///< Whether each row, or transposed column, starts at a multiple of 16 bytes.

  detail::MatrixView view(float* data, std::int64_t rows, std::int64_t columns) const {
    const std::int64_t stride =
        ((transposed ? rows : columns) * spacing / 4 + 1) * 4 + (aligned ? 0 : 1);
    const detail::MatrixView plain{data, stride, spacing};
    return transposed ? plain.transposed() : plain;
  }

  /// Returns the memory of a matrix, with `filler` in its gaps and after its end.
  Values image(const Values& matrix, std::int64_t rows, std::int64_t columns, float filler) const {
    const detail::MatrixView strides = view(nullptr, rows, columns);
    Values memory(
        rows * strides.row_stride + columns * strides.column_stride + detail::GemmArgs::padding,
        filler);
    for (std::int64_t i = 0; i < std::ssize(matrix); ++i)
      memory[i / columns * strides.row_stride + i % columns * strides.column_stride] = matrix[i];
    return memory;
  }
};

struct GemmLayouts {
  MatrixLayout left = {}, right = {}, mask = {}, out = {}, out_copy = {.transposed = true};
};

class Gemm : public OnEveryBackend {
 protected:
  static bool is_tiled() { return detail::has_tiled_gemm(executor()); }

  /// Expects the reference's bits from each kernel of the back end, and no store between them.
  static void check(const GemmProblem& problem, const GemmLayouts& layouts = {}) {
    constexpr float untouched = 77;
    const auto [rows, columns] = std::pair(problem.rows, problem.columns);
    SCOPED_TRACE(detail::concat(rows, " x ", columns, " x ", problem.depth));
    Arrays arrays(executor());
    const auto input = [&](const Values& matrix, const MatrixLayout& layout, std::int64_t height,
                           std::int64_t width) {
      return layout.view(arrays.add(layout.image(matrix, height, width, NAN)).floats(), height,
                         width);
    };
    detail::GemmArgs args{
        .rows = rows,
        .columns = columns,
        .depth = problem.depth,
        .left = input(problem.left, layouts.left, rows, problem.depth),
        .right = input(problem.right, layouts.right, problem.depth, columns),
        .out = {},
        .bias = problem.bias.empty() ? nullptr : arrays.add(problem.bias, rows % 2).floats(),
        .rounding = problem.rounding,
        .relu = problem.relu};
    if (!problem.mask.empty()) args.relu_mask = input(problem.mask, layouts.mask, rows, columns);

    const Values expected = problem.expected();
    for (const BlockTile tile : {BlockTile::small, BlockTile::large}) {
      const Tensor out = arrays.add(layouts.out.image({}, rows, columns, untouched));
      const Tensor copy = arrays.add(layouts.out_copy.image({}, rows, columns, untouched));
      args.out = layouts.out.view(out.floats(), rows, columns);
      args.out_copy = layouts.out_copy.view(copy.floats(), rows, columns);
      args.block_tile = tile;
      detail::launch_gemm(executor(), "test", args);
      for (const auto& [found, layout] : {std::pair(out, layouts.out), {copy, layouts.out_copy}}) {
        EXPECT_TRUE(same_array(arrays.stored(found),
                               array_of(layout.image(expected, rows, columns, untouched))))
            << "with tiles of " << detail::side_of(tile);
      }
      if (!is_tiled()) break;
    }
    EXPECT_TRUE(arrays.guards_intact());
  }
};

TEST_P(Gemm, MatchesTheReferenceAtTheEdgesOfTilesAndPanels) {
  Random random(1);
  for (const std::int64_t size : {0, 1, 3, 4, 7, 8, 9, 31, 32, 33, 64, 65, 127, 128, 129, 261}) {
    check(GemmProblem::drawn(size, 37, 11, random));
    check(GemmProblem::drawn(37, size, 11, random));
    GemmProblem deep = GemmProblem::drawn(35, 34, size, random);
    deep.bias = random.values(35);
    check(deep);
  }
}

TEST_P(Gemm, MatchesTheReferenceInEveryLayout) {
  Random random(2);
  // Both kernels of a GPU get whole and ragged tiles, and fill each of their buffers again.
  GemmProblem problem = GemmProblem::drawn(133, 138, 101, random);
  problem.mask = random.values(problem.rows * problem.columns);
  for (const bool aligned : {false, true}) {
    for (const int transposed : {0, 1, 2, 3}) {
      const MatrixLayout one{.transposed = transposed % 2 == 1, .aligned = aligned};
      const MatrixLayout other{.transposed = transposed >= 2, .aligned = aligned};
      const MatrixLayout right = is_tiled() ? other : MatrixLayout{.aligned = aligned};
      check(problem, {.left = one, .right = right, .mask = right, .out = other, .out_copy = one});
    }
  }
  const MatrixLayout spaced{.spacing = 3};
  const MatrixLayout right = is_tiled() ? spaced : MatrixLayout{};
  check(problem, {.left = spaced,
                  .right = right,
                  .mask = right,
                  .out = spaced,
                  .out_copy = {.transposed = true, .spacing = 2}});
}

TEST_P(Gemm, MatchesTheReferenceWithEveryEpilogue) {
  Random random(3);
  for (const DataType rounding : {DataType::f32, DataType::bf16, DataType::f16}) {
    for (int parts = 0; parts < 8; ++parts) {
      GemmProblem problem = GemmProblem::drawn(70, 67, 5, random);
      problem.rounding = rounding;
      problem.relu = (parts & 1) != 0;
      if ((parts & 2) != 0) problem.bias = random.values(problem.rows);
      if ((parts & 4) != 0) problem.mask = random.values(problem.rows * problem.columns);
      check(problem);
    }
  }
}

TEST_P(Gemm, KeepsASumOfNegativeZeros) {
  for (const std::int64_t depth : {0, 1, 9, 33}) {
    const GemmProblem problem{.rows = 5,
                              .columns = 6,
                              .depth = depth,
                              .left = Values(5 * depth, -0.0F),
                              .right = Values(depth * 6, 2),
                              .bias = Values(5, -0.0F)};
    ASSERT_TRUE(same_bits(problem.expected(), Values(30, -0.0F)));
    check(problem);
  }
}

TEST_P(Gemm, KeepsSpecialValuesInTheirOwnRowAndColumn) {
  using Limits = std::numeric_limits<float>;
  Random random(4);
  for (const float special : {Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(),
                              Limits::max(), Limits::denorm_min()}) {
    for (const DataType rounding : {DataType::f32, DataType::bf16, DataType::f16}) {
      GemmProblem problem = GemmProblem::drawn(35, 38, 43, random);
      problem.rounding = rounding;
      problem.relu = rounding == DataType::bf16;
      problem.bias = random.values(problem.rows);
      problem.mask = Values(problem.rows * problem.columns, 1);
      problem.left.back() = problem.right.back() = problem.bias[3] = problem.mask[1] = special;
      check(problem);
    }
  }
}

TEST_P(Gemm, KeepsSubnormalSums) {
  Random random(5);
  GemmProblem problem = GemmProblem::drawn(9, 10, 11, random);
  for (float& x : problem.left) x = std::ldexp(x, -135);
  ASSERT_GT(std::ranges::count_if(problem.expected(),
                                  [](float x) { return std::fpclassify(x) == FP_SUBNORMAL; }),
            80);
  check(problem);
}

INSTANTIATE_TEST_SUITE_P(On, Gemm, every_backend(), backend_name);

// A value that is read past the last row or column reaches no result, so only a fault can show it.
TEST(TiledGemm, ReadsNothingPastAnOperand) {
  const Executor gpu = Executor::emulated_gpu();
  constexpr std::int64_t rows = 5;
  constexpr std::int64_t columns = 7;
  constexpr std::int64_t depth = 9;
  const std::size_t page = sysconf(_SC_PAGESIZE);
  void* const pages =
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  auto* const end = reinterpret_cast<float*>(static_cast<std::byte*>(pages) + page);
  ASSERT_EQ(mprotect(end, page, PROT_NONE), 0);
  std::fill(static_cast<float*>(pages), end, 1);
  for (const BlockTile tile : {BlockTile::small, BlockTile::large}) {
    for (const bool transposed : {false, true}) {
      const auto at_end = [&](std::int64_t height, std::int64_t width) {
        return detail::MatrixView{end - height * width, transposed ? 1 : width,
                                  transposed ? height : 1};
      };
      Values out(rows * columns);
      detail::launch_gemm(gpu, "test",
                          {.rows = rows,
                           .columns = columns,
                           .depth = depth,
                           .left = at_end(rows, depth),
                           .right = at_end(depth, columns),
                           .out = {.data = out.data(), .row_stride = columns},
                           .bias = end - rows,
                           .relu_mask = at_end(rows, columns),
                           .block_tile = tile});
      gpu.fence();
      EXPECT_THAT(out, testing::Each(depth + 1));
    }
  }
  munmap(pages, 2 * page);
}

TEST(TiledGemm, TakesLargeTilesOnlyIfTheyFillAGpu) {
  EXPECT_EQ(detail::block_tile_for(512, 784), BlockTile::small);
  EXPECT_EQ(detail::block_tile_for(10, 60'000), BlockTile::small);
  EXPECT_EQ(detail::block_tile_for(2048, 2048), BlockTile::large);
  EXPECT_EQ(detail::block_tile_for(50'257, 768), BlockTile::large);
}

TEST(PlainGemm, RefusesARightOperandWithoutContiguousRows) {
  const detail::GemmArgs args{
      .rows = 1, .columns = 2, .depth = 2, .left = {}, .right = {nullptr, 1, 2}, .out = {}};
  EXPECT_THAT(refusal_of([&] { detail::launch_gemm(Executor::host(), "test", args); }),
              testing::HasSubstr("need contiguous rows"));
}

}  // namespace
}  // namespace fusedstep::test
