#include <algorithm>
#include <array>
#include <atomic>

#include <fusedstep/kernels/core/launcher.hpp>
#include <fusedstep/kernels/core/scalar.hpp>
#include <fusedstep/kernels/launch/float_mode.hpp>
#include <fusedstep/kernels/launch/launch.hpp>

namespace fusedstep::detail {
namespace {

constexpr std::int64_t max_partitions = 512;
/// A long partition is cut into this many parts, which are the units of work stealing.
constexpr std::int64_t parts_of_long_partition = 64;
/// With fewer items in each part, stealing would cost more than it saves.
constexpr std::int64_t min_items_per_part = 8;
/// A thread steals only from the next few threads, which tend to use the same memory controller.
constexpr std::int64_t default_team_size = 4;

/// Cuts the items into `parts` ranges of about equal cost, and returns where one of them starts.
std::int64_t part_start(const Work& work, std::int64_t part, std::int64_t parts) {
  if (work.cost_before == nullptr || part == parts) return work.items * part / parts;
  const std::int64_t cost = work.cost_before[work.items] / parts * part;
  return std::lower_bound(work.cost_before, work.cost_before + work.items, cost) - work.cost_before;
}

/// Returns whether a launch of `tasks` parallel tasks runs on the calling thread. A parallel
/// region takes longer than a small launch does. A profiling tool sees only such regions, and it
/// must see every launch but those of trials.
bool runs_on_caller(const Work& work, std::int64_t tasks) {
  return host_launcher(work.executor).is_profiled() ? work.executor.is_for_trials() : tasks == 1;
}

/// Waits for the caller's own kernels on the instance. No trial depends on those.
void wait_for_earlier_work(const Work& work) {
  if (!work.executor.is_for_trials()) work.executor.launcher().fence();
}

/// Returns a loop of `count` calls of `iteration`, which must outlive it.
template <class Iteration>
HostLauncher::Loop loop_of(const Work& work, std::int64_t count, const Iteration& iteration) {
  const auto call = [](const void* erased, std::int64_t index) {
    const IeeeFloatMode mode;
    (*static_cast<const Iteration*>(erased))(index);
  };
  return {.label = work.label, .count = count, .call = call, .context = &iteration};
}

}  // namespace

void run_each_item(const Work& work, ItemCall call, const void* body) {
  if (runs_on_caller(work, work.items)) {
    wait_for_earlier_work(work);
    const IeeeFloatMode mode;
    for (std::int64_t item = 0; item < work.items; ++item) call(body, item);
    return;
  }
  const auto run_item = [=](std::int64_t item) { call(body, item); };
  host_launcher(work.executor).parallel_for(loop_of(work, work.items, run_item));
}

void run_partitioned(const Work& work, RangeLoop loop, const void* body) {
  HostLauncher& launcher = host_launcher(work.executor);
  const Tuning& tuning = work.executor.tuning();
  const std::int64_t partitions = std::min(
      {std::int64_t{launcher.concurrency()}, ceil_div(work.items, work.min_items_per_thread),
       tuning.threads > 0 ? tuning.threads : max_partitions, max_partitions});
  if (runs_on_caller(work, partitions)) {
    wait_for_earlier_work(work);
    const IeeeFloatMode mode;
    loop(body, 0, work.items);
    return;
  }
  const bool is_long =
      partitions > 1 && work.items >= partitions * parts_of_long_partition * min_items_per_part;
  const std::int64_t parts = is_long ? parts_of_long_partition : 1;
  const std::int64_t team_size = tuning.team_size > 0 ? tuning.team_size : default_team_size;
  const std::int64_t neighbours = is_long ? std::min(team_size, partitions) - 1 : 0;
  std::array<std::atomic<std::uint8_t>, max_partitions> parts_taken{};

  // Each thread takes parts from its own partition until none is left, and then from those of its
  // `neighbours`. The counters ensure that each part is taken once.
  const auto run_partition = [&](std::int64_t own) {
    for (std::int64_t distance = 0; distance <= neighbours; ++distance) {
      const std::int64_t partition = (own + distance) % partitions;
      for (std::int64_t taken = parts_taken[partition]++; taken < parts;
           taken = parts_taken[partition]++) {
        const std::int64_t part = partition * parts + taken;
        loop(body, part_start(work, part, partitions * parts),
             part_start(work, part + 1, partitions * parts));
      }
    }
  };
  launcher.run_on_threads(loop_of(work, partitions, run_partition));
}

}  // namespace fusedstep::detail
