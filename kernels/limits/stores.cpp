#include <algorithm>
#include <array>

#include <fusedstep/kernels/core/autotuner.hpp>
#include <fusedstep/kernels/core/processor.hpp>
#include <fusedstep/kernels/limits/stores.hpp>

namespace fusedstep::detail {

std::vector<Traffic> with_ordinary_stores(std::span<const Traffic> passes) {
  std::vector<Traffic> ordinary(passes.begin(), passes.end());
  for (Traffic& pass : ordinary) {
    for (Stream& stream : pass) {
      if (stream.use == Stream::Use::overwrite_non_temporal) stream.use = Stream::Use::overwrite;
    }
  }
  return ordinary;
}

StoreTimes time_stores(const Executor& executor, std::span<const Traffic> passes) {
  const auto streams = [](const Traffic& pass) {
    return std::ranges::any_of(pass, [](const Stream& stream) {
      return stream.use == Stream::Use::overwrite_non_temporal && stream.array.size() > 0;
    });
  };
  const bool can_stream =
      has_streaming_stores && executor.on_host() && executor.backend() != Backend::portable;
  if (!can_stream || std::ranges::none_of(passes, streams)) return {};
  std::array loops{TrafficLoop(executor.for_trials(), with_ordinary_stores(passes)),
                   TrafficLoop(executor.for_trials(), passes)};
  if (loops[0].bytes() < cached_bytes) return {};
  // The first run of a turn leaves the caches as that kind of store does.
  const std::vector<double> seconds =
      time_in_turns(2, [&](std::size_t i) { return seconds_of([&] { loops[i].run(); }); },
                    {.rounds = 2, .min_runs = 2, .min_seconds = 0.01});
  return {.ordinary = seconds[0], .streaming = seconds[1], .bytes = loops[0].bytes()};
}

bool limit_streams(std::span<const StoreTimes> by_rank) {
  constexpr double min_gain = 0.05;
  const auto most = [&](auto member) { return std::ranges::max(by_rank, {}, member).*member; };
  const double ordinary = most(&StoreTimes::ordinary);
  const double streaming = most(&StoreTimes::streaming);
  if (most(&StoreTimes::bytes) >= uncached_bytes)
    return pick_fastest(std::array{streaming, ordinary}, min_gain) == 0;
  return pick_fastest(std::array{ordinary, streaming}, min_gain) == 1;
}

}  // namespace fusedstep::detail
