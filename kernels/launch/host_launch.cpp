#include <algorithm>
#include <array>
#include <atomic>

#include <fusedstep/kernels/core/scalar.hpp>
#include <fusedstep/kernels/launch/float_mode.hpp>
#include <fusedstep/kernels/launch/launch.hpp>
#include <fusedstep/kernels/launch/space.hpp>

namespace fusedstep::detail {
namespace {

using Policy = Kokkos::RangePolicy<HostSpace, Kokkos::IndexType<std::int64_t>>;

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

/// Returns whether a launch of `tasks` parallel tasks runs on the calling thread, without Kokkos. A
/// parallel region takes longer than a small launch does. A profiling tool sees only such regions,
/// and it must see every launch but those of trials.
bool runs_on_caller(const Work& work, std::int64_t tasks) {
  return Kokkos::Tools::profileLibraryLoaded() ? work.executor.is_for_trials() : tasks == 1;
}

/// Waits for the caller's own kernels on the instance. No trial depends on those.
void wait_for_earlier_work(const Work& work) {
  if (!work.executor.is_for_trials()) work.executor.space().host.value().fence("fusedstep");
}

}  // namespace

const std::string& label_of(const Work& work) {
  // Kokkos copies a label, which allocates unless it is short, and only a tool would read it.
  thread_local std::string label;
  return label.assign(Kokkos::Tools::profileLibraryLoaded() ? work.label : "fusedstep");
}

void run_each_item(const Work& work, ItemCall call, const void* body) {
  const HostSpace& space = work.executor.space().host.value();
  if (runs_on_caller(work, work.items)) {
    wait_for_earlier_work(work);
    const IeeeFloatMode mode;
    for (std::int64_t item = 0; item < work.items; ++item) call(body, item);
    return;
  }
  Kokkos::parallel_for(label_of(work), Policy(space, 0, work.items), [=](std::int64_t item) {
    const IeeeFloatMode mode;
    call(body, item);
  });
#ifdef KOKKOS_ENABLE_HPX
  space.fence("fusedstep");  // The launches of Kokkos's other host back ends wait by themselves.
#endif
}

void run_partitioned(const Work& work, RangeLoop loop, const void* body) {
  const HostSpace& space = work.executor.space().host.value();
  const Tuning& tuning = work.executor.tuning();
  const std::int64_t partitions =
      std::min({std::int64_t{space.concurrency()}, ceil_div(work.items, work.min_items_per_thread),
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
    const IeeeFloatMode mode;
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
  Kokkos::parallel_for(label_of(work), Policy(space, 0, partitions, Kokkos::ChunkSize(1)),
                       run_partition);
  space.fence("fusedstep");
}

}  // namespace fusedstep::detail
