#include <algorithm>
#include <array>
#include <bit>
#include <initializer_list>
#include <new>
#include <utility>

#include <fusedstep/kernels/core/array_checksum.hpp>
#include <fusedstep/kernels/core/autotuner.hpp>
#include <fusedstep/kernels/core/overwrite.hpp>
#include <fusedstep/kernels/core/processor.hpp>
#include <fusedstep/kernels/launch/pack.hpp>

namespace fusedstep::detail {
namespace {

/// In the warm-up, an Intel core wakes its 512-bit units and lowers its clock, or raises it again
/// once they are idle. On cold memory, the evictions between the runs make it longer.
constexpr Turns warm_width_turns{
    .rounds = 2, .min_runs = 2, .min_seconds = 1e-3, .warm_up_seconds = 750e-6};
constexpr Turns cold_width_turns{
    .rounds = 2, .min_runs = 2, .min_seconds = 650e-6, .warm_up_seconds = 400e-6};
/// The first run of a turn may have to wake threads, and to move the arrays to their caches.
constexpr Turns short_turns{.rounds = 2, .min_runs = 3, .min_seconds = 250e-6};

/// The memory of large work is further away than a cache, so its prefetches start earlier.
constexpr std::int64_t cold_prefetch_bytes = 1024;

/// Each run of a trial of stores writes this much.
constexpr std::int64_t slice_bytes = 1 << 20;

/// A plan beyond either of these sizes pays for its threads on any processor.
constexpr std::int64_t max_tiny_values = 1 << 17;
constexpr std::int64_t max_tiny_tensors = 512;

/// Rounds a number to its three leading bits, so that plans of nearly one size share their trials.
std::int64_t size_class(std::int64_t size) {
  const auto step = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(size / 4 + 1));
  return (size + step / 2) / step * step;
}

std::string key_of(std::string text, std::initializer_list<std::int64_t> numbers) {
  for (const std::int64_t number : numbers) text.append(" ").append(std::to_string(number));
  return text;
}

std::string key_of(const Tuning& tuning) {
  return key_of(
      ' ' + tuning.simd,
      {tuning.chunk_size, tuning.threads, tuning.prefetch_bytes, tuning.team_size,
       tuning.streaming_stores ? std::int64_t{*tuning.streaming_stores} : Tuning::automatic});
}

/// Returns a copy of `tuning` for each value of one member.
template <class Value>
std::vector<Tuning> varied(const Tuning& tuning, Value Tuning::* member,
                           const std::vector<Value>& values) {
  std::vector<Tuning> all(values.size(), tuning);
  for (std::size_t i = 0; i < values.size(); ++i) all[i].*member = values[i];
  return all;
}

/// Returns the two widest instruction sets, the widest first. A third has a quarter of the width.
std::vector<std::string> widest_simd() {
  const std::vector<std::string_view> all = available_simd();
  const std::ptrdiff_t vector_sets = std::ssize(all) - 1;
  return {all.rbegin(), all.rbegin() + std::min<std::ptrdiff_t>(vector_sets, 2)};
}

/// Returns the path that is taken where nothing is measured.
KernelPath default_path(const Executor& executor, const KernelSpec& kernel) {
  const Tuning& tuning = executor.tuning();
  std::int64_t prefetch = tuning.prefetch_bytes;
  if (prefetch == Tuning::automatic)
    prefetch = kernel.bytes >= cached_bytes ? cold_prefetch_bytes : default_prefetch_bytes;
  return {.prefetch_bytes = static_cast<std::int32_t>(prefetch),
          .backend = executor.backend(),
          .on_one_thread = false,
          .streaming_stores = has_streaming_stores &&
                              tuning.streaming_stores.value_or(kernel.bytes >= uncached_bytes)};
}

}  // namespace

Autotuner::Autotuner(Timer timer) : timer_(std::move(timer)) {}

Autotuner& Autotuner::of_process() {
  static Autotuner autotuner(
      [](const Executor& /*candidate*/, const KernelSpec::Run& run) { return seconds_of(run); });
  return autotuner;
}

TunedKernel Autotuner::tune(const Executor& executor, const KernelSpec& kernel) {
  TunedKernel tuned{.name = kernel.name,
                    .executor = executor,
                    .path = default_path(executor, kernel),
                    .prefetches = kernel.prefetches,
                    .overwrites = kernel.overwrites};
  const bool has_vector_kernels = executor.on_host() && executor.backend() != Backend::portable;
  if (!has_vector_kernels || executor.is_for_trials() || kernel.values == 0) return tuned;

  tuned.follow(measure(executor.for_trials(), kernel, tuned.path));
  const std::string conditions =
      key_of(kernel.variant + key_of(executor.tuning()),
             {kernel.tensors, kernel.values, executor.concurrency(), processor_signature(),
              static_cast<int>(executor.backend())});
  tuned.conditions = array_checksum(std::as_bytes(std::span(conditions)), 0);
  return tuned;
}

/// Makes one choice after another. Each trial runs with the choices that were made before it.
KernelPath Autotuner::measure(const Executor& executor, const KernelSpec& kernel, KernelPath path) {
  const Tuning& given = executor.tuning();
  const bool is_cold = kernel.bytes >= cached_bytes;
  if (has_streaming_stores && kernel.overwrites && is_cold && !given.streaming_stores)
    path.streaming_stores = streaming_is_faster(executor, kernel.bytes);

  // The width and the prefetch distance are properties of a core, so one thread times them. Large
  // work is timed on memory that is in no cache, where it may well have another winner.
  const TrialSize one_core{.tensors = 1, .values = is_cold ? 1 << 16 : 1 << 14, .is_cold = is_cold};
  Tuning best{.simd = std::string(executor.simd()),
              .threads = 1,
              .prefetch_bytes = path.prefetch_bytes,
              .streaming_stores = kernel.overwrites && path.streaming_stores};
  if (given.simd == "auto") {
    best = fastest(executor, kernel, one_core, is_cold ? cold_width_turns : warm_width_turns,
                   varied(best, &Tuning::simd, widest_simd()));
  }
  if (kernel.prefetches && is_cold && given.prefetch_bytes == Tuning::automatic) {
    best = fastest(
        executor, kernel, one_core, short_turns,
        varied(best, &Tuning::prefetch_bytes, {cold_prefetch_bytes, default_prefetch_bytes, 2048}));
  }
  path.backend = select_backend(best.simd);
  path.prefetch_bytes = static_cast<std::int32_t>(best.prefetch_bytes);

  // Whether threads pay depends on the size, so this trial has about the size of the plan.
  if (given.threads > 0) return path;
  path.on_one_thread = executor.concurrency() == 1 || !kernel.is_divisible;
  if (path.on_one_thread || kernel.values > max_tiny_values || kernel.tensors > max_tiny_tensors)
    return path;
  const TrialSize whole{
      .tensors = size_class(kernel.tensors), .values = size_class(kernel.values), .is_cold = false};
  best.chunk_size = given.chunk_size;
  path.on_one_thread =
      fastest(executor, kernel, whole, short_turns, varied(best, &Tuning::threads, {0, 1}))
          .threads == 1;
  return path;
}

/// Fresh memory is too slow to set up for each kernel, so all share the trials of stores alone.
bool Autotuner::streaming_is_faster(const Executor& executor, std::int64_t bytes) {
  if (bytes >= uncached_bytes) {
    // Many threads are bound by the memory's bandwidth, of which streaming takes half as much.
    const std::int64_t limit = executor.tuning().threads;
    if (executor.concurrency() > 4 && (limit == 0 || limit > 4)) return true;
    // If ordinary stores lose by the reading of their lines alone, no large ring is needed.
    if (streaming_wins(executor, slice_bytes, true)) return true;
  }
  const auto multiple =
      std::bit_floor<std::uint64_t>(std::min(bytes, uncached_bytes) / cached_bytes);
  return streaming_wins(executor, cached_bytes * static_cast<std::int64_t>(multiple), false);
}

/// An ordinary store reads its cache line first, and later pushes it out to memory. Only caches
/// that are full of written lines show the second cost. So the ordinary stores go round a ring as
/// large as the work, which `Buffer` has just zeroed, and each run takes the next slice of it. If
/// it `evicts` each slice first, a ring of one slice shows the first cost alone.
bool Autotuner::streaming_wins(const Executor& executor, std::int64_t ring_bytes, bool evicts) {
  const bool streams_by_default = ring_bytes >= uncached_bytes;
  const std::string simd(executor.simd());
  const std::size_t winner = remembered(key_of("stores " + simd, {ring_bytes}), [&] {
    constexpr int slice_words = slice_bytes / sizeof(std::uint32_t);
    const std::int64_t slices = ring_bytes / slice_bytes;
    const auto executor_that = [&](bool streams) {
      return executor.with_tuning({.simd = simd, .threads = 1, .streaming_stores = streams});
    };
    const std::array candidates{executor_that(streams_by_default),
                                executor_that(!streams_by_default)};
    const Buffer memory(candidates[0], "fusedstep::scratch", ring_bytes + slice_bytes);
    std::int64_t ordinary_runs = 0;
    const auto trial = [&](std::size_t candidate) {
      const bool streams = (candidate == 0) == streams_by_default;
      // Streaming stores have a slice of their own, since they take it out of the caches.
      const std::int64_t slice = streams ? slices : ordinary_runs++ % slices;
      const OverwriteArgs args{.words = memory.as<std::uint32_t>() + slice * slice_words,
                               .count = slice_words,
                               .non_temporal = streams};
      if (evicts) evict_from_caches(std::as_writable_bytes(std::span(args.words, slice_words)));
      return timer_(candidates[candidate],
                    [&] { launch({candidates[candidate], "fusedstep::overwrite", 1}, args); });
    };
    return vote_in_turns(2, trial, short_turns, 0.05);
  });
  return (winner == 0) == streams_by_default;
}

Tuning Autotuner::fastest(const Executor& executor, const KernelSpec& kernel, const TrialSize& size,
                          const Turns& turns, const std::vector<Tuning>& candidates) {
  if (candidates.size() == 1) return candidates.front();
  std::string key = key_of(kernel.variant, {size.tensors, size.values, std::int64_t{size.is_cold},
                                            executor.concurrency()});
  for (const Tuning& candidate : candidates) key += key_of(candidate);

  return candidates[remembered(key, [&] {
    Scratch scratch(executor.with_tuning(candidates.back()),
                    std::vector(size.tensors, ceil_div(size.values, size.tensors)), size.is_cold);
    std::vector<std::pair<Executor, KernelSpec::Run>> plans;
    plans.reserve(candidates.size());
    for (const Tuning& candidate : candidates) {
      const Executor tuned = executor.with_tuning(candidate);
      scratch.rewind();
      plans.emplace_back(tuned, kernel.plan_trial(tuned, scratch));
    }
    const auto trial = [&](std::size_t candidate) {
      scratch.evict_if_cold();
      return timer_(plans[candidate].first, plans[candidate].second);
    };
    return vote_in_turns(plans.size(), trial, turns);
  })];
}

std::size_t Autotuner::remembered(const std::string& key,
                                  const std::function<std::size_t()>& run_trials) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = winners_.find(key); known != winners_.end()) return known->second;
  try {
    const std::size_t winner = run_trials();
    winners_.emplace(key, winner);
    return winner;
  } catch (const std::bad_alloc&) {
    return 0;  // The plan itself may still fit, and it works with the default.
  }
}

}  // namespace fusedstep::detail
