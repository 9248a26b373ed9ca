#include <fusedstep/kernels/core/scalar.hpp>
#include <fusedstep/kernels/core/traffic.hpp>
#include <fusedstep/kernels/launch/launch.hpp>

namespace fusedstep::detail {
namespace {

/// The fastest found for each kind of loop. The user's tuning must not move a limit.
std::int64_t chunk_size_for(const Executor& executor, bool streams) {
  if (executor.on_host()) return 16384;
  return streams ? 128 : 1024;
}

}  // namespace

TrafficLoop::TrafficLoop(const Executor& executor, std::span<const Traffic> passes)
    : executor_(executor), rows_(executor, "fusedstep::traffic", plan(passes)) {}

std::vector<TrafficRow> TrafficLoop::plan(std::span<const Traffic> passes) {
  std::vector<TrafficRow> rows;
  for (const Traffic& pass : passes) {
    TrafficRow row{0, pass.size, pass.read, {}};
    int updated = 0;
    for (float* array : pass.updated) {
      if (array != nullptr) row.arrays[updated++] = array;
    }
    row.arrays[updated] = pass.written;
    if (row.read == nullptr) row.read = row.arrays[0];
    if (row.read == nullptr || row.size == 0) continue;

    const bool writes = pass.written != nullptr;
    const int crossings = (pass.read != nullptr ? 1 : 0) + 2 * updated + (writes ? 1 : 0);
    bytes_ += crossings * pass.size * std::int64_t{sizeof(float)};
    if (launches_.empty() || launches_.back().args.updated != updated ||
        launches_.back().args.writes != writes) {
      const std::int64_t chunk_size = chunk_size_for(executor_, updated > 0 || writes);
      launches_.push_back({{nullptr, 0, chunk_size, updated, writes, 0.0F}, std::ssize(rows), 0});
    }
    Launch& current = launches_.back();
    row.first_item = current.items;
    current.items += ceil_div(row.size, current.args.chunk_size);
    ++current.args.row_count;
    rows.push_back(row);
  }
  return rows;
}

void TrafficLoop::run() {
  for (Launch& next : launches_) {
    next.args.rows = rows_.resident() + next.first_row;
    launch({executor_, "fusedstep::traffic", next.items}, next.args);
  }
}

void fill_zero(const Executor& executor, float* values, std::int64_t size) {
  const FillZeroArgs args{values, size, chunk_size_for(executor, false)};
  launch({executor, "fusedstep::zero", ceil_div(size, args.chunk_size)}, args);
}

}  // namespace fusedstep::detail
