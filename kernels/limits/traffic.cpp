#include <algorithm>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/scalar.hpp>
#include <fusedstep/kernels/launch/launch.hpp>
#include <fusedstep/kernels/limits/traffic.hpp>

namespace fusedstep::detail {
namespace {

// These sizes are fixed, since the user's tuning must not change the measured limit.
constexpr std::int64_t values_in_turn = 128;
std::int64_t values_in_item(const Executor& executor) { return executor.on_host() ? 16384 : 1024; }

/// Returns the aligned 32-bit words of an array.
TrafficRow::Words words_of(const Stream& stream) {
  auto* const start = static_cast<std::byte*>(stream.array.data());
  const auto skipped = static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(start) % 4);
  const std::int64_t in_turn = byte_size(stream.array.type(), values_in_turn) / 4;
  return {reinterpret_cast<std::uint32_t*>(start + skipped), (stream.array.bytes() - skipped) / 4,
          static_cast<int>(in_turn), stream.use};
}

/// Tunes a pass that only reads. It is fastest without prefetching and in at least two streams, so
/// a single array is split into halves.
void tune(TrafficRow& row) {
  row.prefetches =
      std::ranges::any_of(row.streams, row.streams + row.stream_count,
                          [](const auto& words) { return words.use != Stream::Use::read; });
  if (row.prefetches || row.stream_count > 1 || row.turns < 64) return;
  TrafficRow::Words& low = row.streams[0];
  row.turns = ceil_div(row.turns, 2);
  const std::int64_t half = row.turns * low.in_turn;
  row.streams[row.stream_count++] = {low.first + half, low.count - half, low.in_turn, low.use};
  low.count = half;
}

}  // namespace

TrafficLoop::TrafficLoop(const Executor& executor, std::span<const Traffic> passes)
    : executor_(executor),
      rows_(executor, "fusedstep::traffic", plan(passes)),
      seen_(executor, "fusedstep::traffic", sizeof(std::uint32_t)) {}

std::vector<TrafficRow> TrafficLoop::plan(std::span<const Traffic> passes) {
  std::vector<TrafficRow> rows;
  const Traffic* last = nullptr;
  for (const Traffic& pass : passes) {
    if (pass.size() > TrafficRow::max_streams) refuse("a pass has ", pass.size(), " arrays");
    TrafficRow row{};
    for (const Stream& stream : pass) {
      if (stream.array.size() == 0) continue;
      row.streams[row.stream_count++] = words_of(stream);
      row.turns = std::max(row.turns, ceil_div(stream.array.size(), values_in_turn));
      bytes_ += stream.array.bytes() * (stream.use == Stream::Use::update ? 2 : 1);
    }
    if (row.turns == 0) continue;
    tune(row);
    if (last == nullptr || !std::ranges::equal(pass, *last, {}, &Stream::use, &Stream::use)) {
      launches_.push_back({std::ssize(rows), 0, 0});
    }
    last = &pass;
    Launch& current = launches_.back();
    row.first_item = current.items;
    current.items += ceil_div(row.turns * values_in_turn, values_in_item(executor_));
    ++current.rows;
    rows.push_back(row);
  }
  return rows;
}

void TrafficLoop::run(std::uint32_t mark) {
  for (const Launch& next : launches_) {
    launch(
        {executor_, "fusedstep::traffic", next.items},
        TrafficArgs{rows_.resident() + next.first_row, next.rows,
                    values_in_item(executor_) / values_in_turn, mark, seen_.as<std::uint32_t>()});
  }
}

bool TrafficLoop::saw_mark() const {
  std::uint32_t seen = 0;
  executor_.download(&seen, seen_.as<std::uint32_t>(), sizeof(seen));
  return seen != 0;
}

}  // namespace fusedstep::detail
