#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <map>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/suite/job/cpus.hpp>
#include <fusedstep/suite/job/placement.hpp>
#include <fusedstep/suite/job/runtime.hpp>

namespace fusedstep::suite {

int threads_from_environment() {
  const char* text = std::getenv("OMP_NUM_THREADS");
  return text == nullptr
             ? 0
             : static_cast<int>(std::clamp<long>(std::strtol(text, nullptr, 10), 0, max_threads));
}

Placement find_placement(const Ranks& ranks, int threads) {
  Placement mine{host_name(), allowed_cpus()};
  const std::vector<std::string> hosts = ranks.gather(mine.host);
  const std::vector<std::string> masks = ranks.gather(fmt::to_string(fmt::join(mine.cpus, " ")));

  std::vector<int> sharers;  // The ranks, this one included, that may use one of its CPUs.
  std::set<int> shared_cpus;
  for (int rank = 0; rank < ranks.size(); ++rank) {
    if (hosts[rank] != mine.host) continue;
    std::istringstream mask(masks[rank]);
    const std::vector<int> cpus(std::istream_iterator<int>(mask), {});
    if (std::ranges::none_of(cpus, [&](int cpu) { return mine.cpus.contains(cpu); })) continue;
    sharers.push_back(rank);
    shared_cpus.insert(cpus.begin(), cpus.end());
  }

  if (threads == 0) threads = threads_from_environment();
  const std::size_t places = count_places() > 0 ? count_places() : mine.cpus.size();
  mine.threads =
      threads > 0 ? threads : std::clamp(static_cast<int>(places / sharers.size()), 1, max_threads);
  const std::vector<int> all_threads = detail::gather(*ranks.transport(), mine.threads);
  int wanted = 0;
  for (const int rank : sharers) wanted += all_threads[rank];
  mine.oversubscribed = mine.threads > std::ssize(mine.cpus) || wanted > std::ssize(shared_cpus);
  return mine;
}

void survey_threads(const Ranks& ranks, Placement& placement) {
  const std::vector<std::set<int>> mine = cpus_of_each_thread();
  if (std::ranges::count(mine, placement.cpus) < std::ssize(mine)) placement.thread_cpus = mine;
  std::map<std::set<int>, int> own;
  for (const std::set<int>& cpus : mine) ++own[cpus];
  std::string lines = placement.host + '\n';
  for (const auto& [cpus, threads] : own)
    lines += fmt::format("{} {}\n", threads, fmt::join(cpus, " "));

  std::map<std::set<int>, int> on_host;
  std::set<int> used;
  int all_threads = 0;
  for (const std::string& text : ranks.gather(lines)) {
    std::istringstream stream(text);
    std::string line;
    if (!std::getline(stream, line) || line != placement.host) continue;
    for (int threads = 0; stream >> threads && std::getline(stream, line); all_threads += threads) {
      std::istringstream numbers(line);
      const std::set<int> cpus(std::istream_iterator<int>(numbers), {});
      on_host[cpus] += threads;
      used.insert(cpus.begin(), cpus.end());
    }
  }
  const CpuTopology topology;
  placement.crowds_cores = topology.crowds_cores(used, all_threads);
  for (const auto& [cpus, ignored] : own) {
    int confined = 0;
    for (const auto& [within, threads] : on_host)
      confined += std::ranges::includes(cpus, within) ? threads : 0;
    placement.oversubscribed |= confined > std::ssize(cpus);
  }
}

}  // namespace fusedstep::suite
