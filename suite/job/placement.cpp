#include <algorithm>
#include <array>
#include <cstdlib>
#include <iterator>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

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
  mine.threads =
      threads > 0 ? threads
                  : std::clamp(static_cast<int>(mine.cpus.size() / sharers.size()), 1, max_threads);
  const std::vector<int> all_threads = detail::gather(*ranks.transport(), mine.threads);
  int wanted = 0;
  for (const int rank : sharers) wanted += all_threads[rank];
  mine.oversubscribed = mine.threads > std::ssize(mine.cpus) || wanted > std::ssize(shared_cpus);
  return mine;
}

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

}  // namespace fusedstep::suite
