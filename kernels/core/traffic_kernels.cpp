#include <fusedstep/kernels/core/traffic.hpp>
#include <fusedstep/kernels/launch/backend.hpp>

namespace fusedstep::detail {

/// The values in the chunk of a flat array that starts at `offset`.
template <class Args>
FUSEDSTEP_INLINE int flat_count(const Args& args, std::int64_t offset) {
  const std::int64_t left = args.size - offset;
  return static_cast<int>(left < args.chunk_size ? left : args.chunk_size);
}

template <int Updated, bool Writes>
struct TrafficBody {
  static constexpr int arrays = Updated + (Writes ? 1 : 0);
  TrafficArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t chunk) const {
    const std::int64_t offset = chunk * args.chunk_size;
    float* starts[arrays];
    for (int a = 0; a < arrays; ++a) starts[a] = args.arrays[a] + offset;
    const auto rule = [zero = args.zero](float read, float* values) FUSEDSTEP_INLINE_LAMBDA {
      const float nothing = read * zero;
      for (int a = 0; a < arrays; ++a) values[a] = a == Updated ? nothing : values[a] + nothing;
    };
    wave.stream(rule, flat_count(args, offset), args.read + offset, starts);
  }
};

template <>
struct TrafficBody<0, false> {
  TrafficArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t chunk) const {
    const std::int64_t offset = chunk * args.chunk_size;
    typename Wave::Row sum{};
    read_rows(wave, args.read + offset, flat_count(args, offset),
              [&](const auto& row) FUSEDSTEP_INLINE_LAMBDA { sum = sum + row; });
    // Never true, but it keeps the loads.
    if (wave.fold(sum) * args.zero == 1.0F) *const_cast<float*>(args.read) = 0;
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
    store_rows(wave, args.values + offset, flat_count(args, offset),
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
