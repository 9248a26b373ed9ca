#include <fusedstep/kernels/core/traffic.hpp>
#include <fusedstep/kernels/launch/backend.hpp>

namespace fusedstep::detail {

/// The values in the chunk of a flat array that starts at `offset`.
FUSEDSTEP_INLINE int flat_count(std::int64_t size, std::int64_t offset, std::int64_t chunk_size) {
  return static_cast<int>(size - offset < chunk_size ? size - offset : chunk_size);
}

/// Bisects, since a table of chunks would be traffic of its own.
FUSEDSTEP_INLINE const TrafficRow& row_of(const TrafficArgs& args, std::int64_t item) {
  const TrafficRow* row = args.rows;
  for (std::int64_t count = args.row_count; count > 1; count -= count / 2) {
    if (row[count / 2].first_item <= item) row += count / 2;
  }
  return *row;
}

template <int Updated, bool Writes>
struct TrafficBody {
  static constexpr int arrays = Updated + (Writes ? 1 : 0);
  TrafficArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const TrafficRow& row = row_of(args, item);
    const std::int64_t offset = (item - row.first_item) * args.chunk_size;
    const int count = flat_count(row.size, offset, args.chunk_size);
    if constexpr (arrays == 0) {
      typename Wave::Row sum{};
      read_rows(wave, row.read + offset, count,
                [&](const auto& values) FUSEDSTEP_INLINE_LAMBDA { sum = sum + values; });
      // Never true, but it keeps the loads.
      if (wave.fold(sum) * args.zero == 1.0F) *const_cast<float*>(row.read) = 0;
    } else {
      float* starts[arrays];
      for (int a = 0; a < arrays; ++a) starts[a] = row.arrays[a] + offset;
      const auto rule = [zero = args.zero](float read, float* values) FUSEDSTEP_INLINE_LAMBDA {
        const float nothing = read * zero;
        for (int a = 0; a < arrays; ++a) values[a] = a == Updated ? nothing : values[a] + nothing;
      };
      wave.stream(rule, count, row.read + offset, starts);
    }
  }
};

template <int Updated = 0, class Action>
void with_body(const TrafficArgs& args, const Action& action) {
  if (args.updated == Updated) {
    if (args.writes) return action(TrafficBody<Updated, true>{args});
    action(TrafficBody<Updated, false>{args});
  } else if constexpr (Updated < Traffic::max_updated) {
    with_body<Updated + 1>(args, action);
  }
}

struct FillZeroBody {
  FillZeroArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t chunk) const {
    const std::int64_t offset = chunk * args.chunk_size;
    store_rows(wave, args.values + offset, flat_count(args.size, offset, args.chunk_size),
               [](int /*first*/) FUSEDSTEP_INLINE_LAMBDA { return Batch<Wave>{}; });
  }
};

template <class Action>
void with_body(const FillZeroArgs& args, const Action& action) {
  action(FillZeroBody{args});
}

template void run(ThisBackend, const Work&, const TrafficArgs&);
template void run(ThisBackend, const Work&, const FillZeroArgs&);

}  // namespace fusedstep::detail
