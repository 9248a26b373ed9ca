#include <algorithm>

#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/dense/gemm.hpp>
#include <fusedstep/kernels/launch/launch.hpp>
#include <fusedstep/kernels/launch/wave.hpp>

namespace fusedstep::detail {
namespace {

std::int64_t tile_count(BlockTile tile, std::int64_t rows, std::int64_t columns) {
  return ceil_div(rows, side_of(tile)) * ceil_div(columns, side_of(tile));
}

void launch_in_blocks(const Executor& executor, const char* label, GemmArgs args,
                      const ComputeHooks& hooks) {
  if (args.block_tile == BlockTile::automatic)
    args.block_tile = block_tile_for(args.rows, args.columns);
  launch({executor, label, tile_count(args.block_tile, args.rows, args.columns)}, args);
  if (hooks.progress) hooks.progress();
}

void launch_in_waves(const Executor& executor, const char* label, GemmArgs args,
                     const ComputeHooks& hooks) {
  if (args.right.column_stride != 1 || args.relu_mask.column_stride != 1)
    refuse(label, ": on ", executor.name(),
           ", the right operand and the mask need contiguous rows");
  // On a CPU, consecutive items read the same block of `right`, which is small enough to stay in a
  // core's own cache. On a GPU, an item has one column for each lane.
  constexpr std::int64_t cached_values = 56 << 10;
  const std::int64_t depth = std::max<std::int64_t>(args.depth, 1);
  const std::int64_t columns_per_lane = executor.on_host() ? cached_values / depth / lanes : 1;
  args.item_columns = std::max<std::int64_t>(columns_per_lane, 1) * lanes;
  const std::int64_t items = args.row_tiles() * ceil_div(args.columns, args.item_columns);

  // Costs are in multiply-adds.
  constexpr std::int64_t cost_worth_a_thread = 1 << 17;
  constexpr std::int64_t short_launch_cost = 1 << 24;  // This is the cost for each thread.
  const std::int64_t item_cost = GemmArgs::tile_rows *
                                 std::clamp<std::int64_t>(args.columns, lanes, args.item_columns) *
                                 depth;
  const std::int64_t items_per_launch =
      hooks.short_launches && executor.on_host()
          ? threads_in_launch(executor) * ceil_div(short_launch_cost, item_cost)
          : items;
  for (args.first_item = 0; args.first_item < items; args.first_item += items_per_launch) {
    launch({.executor = executor,
            .label = label,
            .items = std::min(items_per_launch, items - args.first_item),
            .min_items_per_thread = ceil_div(cost_worth_a_thread, item_cost)},
           args);
    if (hooks.progress) hooks.progress();
  }
}

}  // namespace

bool has_tiled_gemm(const Executor& executor) {
  return executor.backend() == Backend::emulated || is_cuda(executor);
}

BlockTile block_tile_for(std::int64_t rows, std::int64_t columns) {
  // For each multiply-add, a large tile reads half as much from shared memory as a small one, and a
  // quarter as much from global memory. That pays if most of the 108 to 148 multiprocessors of a
  // data-centre GPU get a tile, and if the tiles are at least three quarters full.
  constexpr std::int64_t enough_tiles = 96;
  constexpr int side = side_of(BlockTile::large);
  const std::int64_t tiles = tile_count(BlockTile::large, rows, columns);
  const bool are_full = 4 * rows * columns >= 3 * tiles * side * side;
  return tiles >= enough_tiles && are_full ? BlockTile::large : BlockTile::small;
}

void launch_gemm(const Executor& executor, const char* label, GemmArgs args,
                 const ComputeHooks& hooks) {
  if (has_tiled_gemm(executor)) {
    launch_in_blocks(executor, label, args, hooks);
  } else {
    launch_in_waves(executor, label, args, hooks);
  }
}

}  // namespace fusedstep::detail
