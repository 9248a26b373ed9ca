#include <array>
#include <fstream>
#include <limits>

#include <fmt/core.h>
#include <sched.h>

#include <fusedstep/suite/job/cpus.hpp>

namespace fusedstep::suite {
namespace {

using CpuMask = std::array<cpu_set_t, 16>;

}  // namespace

std::string format_cpus(const std::set<int>& cpus) {
  std::string text;
  for (const int cpu : cpus) {
    if (!cpus.contains(cpu - 1)) {
      text += fmt::format("{}{}", text.empty() ? "" : ",", cpu);
    } else if (!cpus.contains(cpu + 1)) {
      text += fmt::format("-{}", cpu);
    }
  }
  return text;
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

std::map<int, std::set<int>> CpuTopology::sockets_of(const std::set<int>& cpus) const {
  std::map<int, std::set<int>> sockets;
  for (const int cpu : cpus) sockets[first_number(cpu, "physical_package_id", 0)].insert(cpu);
  return sockets;
}

int CpuTopology::count_cores(const std::set<int>& cpus) const {
  std::set<int> cores;
  for (const int cpu : cpus) cores.insert(first_number(cpu, "thread_siblings_list", cpu));
  return static_cast<int>(cores.size());
}

int CpuTopology::count_cores() const {
  std::set<int> online;
  std::error_code absent;
  for (int cpu = 0; std::filesystem::exists(folder_ / fmt::format("cpu{}", cpu), absent); ++cpu) {
    if (first_number(cpu, "thread_siblings_list", -1) >= 0) online.insert(cpu);
  }
  return online.empty() ? std::numeric_limits<int>::max() : count_cores(online);
}

bool CpuTopology::crowds_cores(const std::set<int>& cpus, int threads) const {
  const int used = count_cores(cpus);
  return used < std::ssize(cpus) && used < threads && threads <= count_cores();
}

int CpuTopology::first_number(int cpu, const char* file, int otherwise) const {
  int number = 0;
  std::ifstream text(folder_ / fmt::format("cpu{}", cpu) / "topology" / file);
  return text >> number && number >= 0 ? number : otherwise;
}

}  // namespace fusedstep::suite
