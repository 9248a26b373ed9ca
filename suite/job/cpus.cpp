#include <array>
#include <memory>

#include <hwloc.h>
#include <sched.h>

#include <fusedstep/suite/job/cpus.hpp>

namespace fusedstep::suite {
namespace {

/// An affinity mask for up to 16,384 CPUs.
using CpuMask = std::array<cpu_set_t, 16>;

std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)> empty_bitmap() {
  return {hwloc_bitmap_alloc(), &hwloc_bitmap_free};
}

}  // namespace

std::string format_cpus(const std::set<int>& cpus) {
  const auto bitmap = empty_bitmap();
  for (const int cpu : cpus) hwloc_bitmap_set(bitmap.get(), cpu);
  std::string list(hwloc_bitmap_list_snprintf(nullptr, 0, bitmap.get()), '\0');
  hwloc_bitmap_list_snprintf(list.data(), list.size() + 1, bitmap.get());
  return list;
}

std::set<int> parse_cpus(const std::string& list) {
  const auto bitmap = empty_bitmap();
  hwloc_bitmap_list_sscanf(bitmap.get(), list.c_str());
  std::set<int> cpus;
  for (int cpu = 0; cpu <= hwloc_bitmap_last(bitmap.get()); ++cpu) {
    if (hwloc_bitmap_isset(bitmap.get(), cpu) != 0) cpus.insert(cpu);
  }
  return cpus;
}

std::set<int> cpus_of_this_thread() {
  CpuMask mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return {0};
  std::set<int> cpus;
  for (std::size_t cpu = 0; cpu < 8 * sizeof mask; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.insert(static_cast<int>(cpu));
  }
  return cpus;
}

void bind_this_thread(const std::set<int>& cpus) {
  CpuMask mask{};
  for (const int cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask.data());
  sched_setaffinity(0, sizeof mask, mask.data());
}

}  // namespace fusedstep::suite
