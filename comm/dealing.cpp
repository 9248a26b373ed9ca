#include <chrono>
#include <cmath>
#include <queue>
#include <utility>

#include <fusedstep/comm/dealing.hpp>
#include <fusedstep/comm/workers.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep {

std::vector<int> deal_by_speed(int workers, std::span<const double> speeds) {
  if (workers < 1 || workers > max_workers)
    detail::refuse("workers is ", workers, "; it must be from 1 to ", max_workers);
  // Each worker goes to the rank that would then end soonest. An entry is that time, and the rank.
  using End = std::pair<double, std::size_t>;
  std::priority_queue<End, std::vector<End>, std::greater<>> ends;
  for (std::size_t rank = 0; rank < speeds.size(); ++rank) {
    if (!std::isfinite(speeds[rank]) || speeds[rank] < 0) {
      detail::refuse("the speed of rank ", rank, " is ", speeds[rank],
                     "; it must be a finite number, 0 or more");
    }
    if (speeds[rank] > 0) ends.emplace(1 / speeds[rank], rank);
  }
  if (ends.empty()) detail::refuse("no rank has a speed above 0");

  std::vector<int> deal(speeds.size());
  for (int worker = 0; worker < workers; ++worker) {
    const std::size_t rank = ends.top().second;
    ends.pop();
    ends.emplace((++deal[rank] + 1) / speeds[rank], rank);
  }
  return deal;
}

std::vector<double> measure_speeds(Transport& transport, const std::function<void()>& work,
                                   double seconds) {
  using Clock = std::chrono::steady_clock;
  work();
  detail::gather(transport, 0);  // Ranks that share a node are to be measured under load.
  const Clock::time_point start = Clock::now();
  for (double runs = 1;; ++runs) {
    work();
    const double elapsed = std::chrono::duration<double>(Clock::now() - start).count();
    const bool goes_on = elapsed <= 0 || elapsed < seconds;
    if (!goes_on) return detail::gather(transport, runs / elapsed);
  }
}

}  // namespace fusedstep
