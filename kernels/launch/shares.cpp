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

constexpr std::int64_t max_shares = 512;
/// A share is taken in this many parts, if it has enough items for that to pay.
constexpr std::int64_t parts_of_long_share = 64;
constexpr std::int64_t least_items_in_part = 8;
/// Threads with close numbers tend to share a memory controller.
constexpr std::int64_t usual_team_size = 4;

/// The first item of one of `parts` runs of about equal cost.
std::int64_t part_start(const Work& work, std::int64_t part, std::int64_t parts) {
  if (work.cost_before == nullptr || part == parts) return work.items * part / parts;
  const std::int64_t cost = work.cost_before[work.items] / parts * part;
  return std::lower_bound(work.cost_before, work.cost_before + work.items, cost) - work.cost_before;
}

}  // namespace

const std::string& label_of(const Work& work) {
  // Kokkos copies a label, which allocates unless it is short, and only a tool would read it.
  thread_local std::string label;
  return label.assign(Kokkos::Tools::profileLibraryLoaded() ? work.label : "fusedstep");
}

void run_each_item(const Work& work, ItemCall call, const void* body) {
  const HostSpace& space = work.executor.space().host.value();
  Kokkos::parallel_for(label_of(work), Policy(space, 0, work.items), [=](std::int64_t item) {
    const IeeeFloatMode mode;
    call(body, item);
  });
#ifdef KOKKOS_ENABLE_HPX
  space.fence("fusedstep");  // The launches of Kokkos's other host back ends wait by themselves.
#endif
}

void run_shares(const Work& work, ShareLoop loop, const void* body) {
  const HostSpace& space = work.executor.space().host.value();
  const Tuning& tuning = work.executor.tuning();
  const std::int64_t shares =
      std::min({std::int64_t{space.concurrency()}, ceil_div(work.items, work.least_share),
                tuning.threads > 0 ? tuning.threads : max_shares, max_shares});
  // A parallel region would take longer than a small launch, but a profiling tool must see one.
  if (shares == 1 && !Kokkos::Tools::profileLibraryLoaded()) {
    space.fence("fusedstep");
    const IeeeFloatMode mode;
    loop(body, 0, work.items);
    return;
  }
  const bool is_long =
      shares > 1 && work.items >= shares * parts_of_long_share * least_items_in_part;
  const std::int64_t parts = is_long ? parts_of_long_share : 1;
  const std::int64_t team_size = tuning.team_size > 0 ? tuning.team_size : usual_team_size;
  const std::int64_t helped = is_long ? std::min(team_size, shares) - 1 : 0;
  std::array<std::atomic<std::uint8_t>, max_shares> parts_taken{};

  const auto run_share = [&](std::int64_t own) {
    const IeeeFloatMode mode;
    for (std::int64_t distance = 0; distance <= helped; ++distance) {
      const std::int64_t share = (own + distance) % shares;
      for (std::int64_t taken = parts_taken[share]++; taken < parts; taken = parts_taken[share]++) {
        const std::int64_t part = share * parts + taken;
        loop(body, part_start(work, part, shares * parts),
             part_start(work, part + 1, shares * parts));
      }
    }
  };
  Kokkos::parallel_for(label_of(work), Policy(space, 0, shares, Kokkos::ChunkSize(1)), run_share);
  space.fence("fusedstep");
}

}  // namespace fusedstep::detail
