#include <algorithm>
#include <numeric>

#include <fusedstep/comm/plan/topology.hpp>

namespace fusedstep::detail {
namespace {

/// Returns the range that holds `value`, given the sorted starts of all ranges.
int last_start_up_to(const std::vector<int>& starts, int value) {
  return static_cast<int>(std::ranges::upper_bound(starts, value) - starts.begin()) - 1;
}

}  // namespace

Topology::Topology(const ExchangeSpec& spec, int ranks) : ranks_(ranks) {
  for (int rank = 0; rank <= ranks; ++rank) {
    // A broadcast has one worker, on its root. An all-gather has none, since its owners encode.
    const int copying = spec.operation == Operation::broadcast && rank > spec.root ? 1 : 0;
    worker_starts_.push_back(spec.sums() ? workers_of_rank(rank, ranks, spec.options.workers).first
                                         : copying);
  }
  const std::vector<int>& deal = spec.options.deal;
  std::partial_sum(deal.begin(), deal.end(), worker_starts_.begin() + 1);
  if (!spec.options.groups.empty()) group_starts_.push_back(0);
  for (const int size : spec.options.groups) group_starts_.push_back(group_starts_.back() + size);

  // A rank starts a new relay group unless it joins the group of the rank before it.
  for (int rank = 0, group = -1; rank < ranks; ++rank) {
    const WorkerRange workers = workers_on(rank);
    const bool joins = rank > 0 && (workers.count == 0 || sender_of(workers.first) == group);
    if (grouped() && joins) continue;
    relay_group_starts_.push_back(rank);
    group = sender_of(workers.first);
  }
  relay_group_starts_.push_back(ranks);
}

int Topology::rank_of(int worker) const { return last_start_up_to(worker_starts_, worker); }

int Topology::sender_of(int worker) const {
  return grouped() ? last_start_up_to(group_starts_, worker) : worker;
}

WorkerRange Topology::workers_of(int sender) const {
  if (!grouped()) return {sender, 1};
  return {group_starts_[sender], group_starts_[sender + 1] - group_starts_[sender]};
}

RankRange Topology::ranks_of(int sender) const {
  const WorkerRange workers = workers_of(sender);
  return {rank_of(workers.first), rank_of(workers.first + workers.count - 1) + 1};
}

WorkerRange Topology::senders_on(int rank) const {
  // A rank without workers gets the group that has workers on both sides of it, if there is one.
  const int first = sender_of(worker_starts_[rank]);
  return {first, sender_of(worker_starts_[rank + 1] - 1) + 1 - first};
}

RankRange Topology::relay_group_of(int rank) const {
  const int relay_group = has_relay_groups() ? last_start_up_to(relay_group_starts_, rank) : rank;
  return {relay_group_starts_[relay_group], relay_group_starts_[relay_group + 1]};
}

RankRange Topology::served_owners(RankRange among, int rank) const {
  const auto start = [&](std::int64_t member) {
    return static_cast<int>(member * ranks_ / among.count());
  };
  return {start(rank - among.begin), start(rank - among.begin + 1)};
}

int Topology::rank_serving(RankRange among, int owner) const {
  return among.begin + static_cast<int>(((owner + std::int64_t{1}) * among.count() - 1) / ranks_);
}

}  // namespace fusedstep::detail
