#include <algorithm>
#include <cstdlib>
#include <map>

#include <fusedstep/kernels/core/serializer.hpp>
#include <fusedstep/suite/job/cpus.hpp>
#include <fusedstep/suite/job/placement.hpp>
#include <fusedstep/suite/job/runtime.hpp>
#include <fusedstep/suite/job/topology.hpp>

namespace fusedstep::suite {

int threads_from_environment() {
  const char* text = std::getenv("OMP_NUM_THREADS");
  return text == nullptr
             ? 0
             : static_cast<int>(std::clamp<long>(std::strtol(text, nullptr, 10), 0, max_threads));
}

Placement find_placement(const Ranks& ranks, int threads) {
  Placement mine{.host = host_name(), .cpus = allowed_cpus()};
  const std::vector<std::string> hosts = ranks.gather(mine.host);
  const std::vector<std::string> masks = ranks.gather(format_cpus(mine.cpus));

  std::vector<int> competitors;  // The ranks that may use one of this rank's CPUs, itself included.
  std::set<int> their_cpus;
  for (int rank = 0; rank < ranks.size(); ++rank) {
    if (hosts[rank] != mine.host) continue;
    const std::set<int> cpus = parse_cpus(masks[rank]);
    if (std::ranges::none_of(cpus, [&](int cpu) { return mine.cpus.contains(cpu); })) continue;
    competitors.push_back(rank);
    their_cpus.insert(cpus.begin(), cpus.end());
  }

  if (threads == 0) threads = threads_from_environment();
  const std::size_t places = count_places() > 0 ? count_places() : mine.cpus.size();
  mine.threads = threads > 0
                     ? threads
                     : std::clamp(static_cast<int>(places / competitors.size()), 1, max_threads);
  const std::vector<int> all_threads = detail::gather(*ranks.transport(), mine.threads);
  int wanted = 0;
  for (const int rank : competitors) wanted += all_threads[rank];
  mine.oversubscribed = mine.threads > std::ssize(mine.cpus) || wanted > std::ssize(their_cpus);
  return mine;
}

void record_thread_binding(const Ranks& ranks, Placement& placement) {
  const std::vector<std::set<int>> mine = cpus_of_each_thread();
  if (std::ranges::count(mine, placement.cpus) < std::ssize(mine)) placement.thread_cpus = mine;

  // Each rank sends its host's name, and then how many threads it has bound to each set of CPUs.
  using ThreadsByCpus = std::map<std::set<int>, int>;
  ThreadsByCpus own;
  for (const std::set<int>& cpus : mine) ++own[cpus];
  const std::string message = detail::serialize(std::pair(placement.host, own));

  ThreadsByCpus on_host;
  std::set<int> used;
  int all_threads = 0;
  for (const std::string& theirs : ranks.gather(message)) {
    const auto [host, threads_by_cpus] =
        detail::deserialize<std::pair<std::string, ThreadsByCpus>>(theirs);
    if (host != placement.host) continue;
    for (const auto& [cpus, threads] : threads_by_cpus) {
      all_threads += threads;
      on_host[cpus] += threads;
      used.insert(cpus.begin(), cpus.end());
    }
  }
  placement.wastes_cores = host_topology().wastes_cores(used, all_threads);

  // A set is oversubscribed if more threads are confined to it than it has CPUs.
  for (const auto& [cpus, ignored] : own) {
    int confined = 0;
    for (const auto& [within, threads] : on_host)
      confined += std::ranges::includes(cpus, within) ? threads : 0;
    placement.oversubscribed |= confined > std::ssize(cpus);
  }
}

}  // namespace fusedstep::suite
