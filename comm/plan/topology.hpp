#pragma once

#include <vector>

#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/comm/workers.hpp>

namespace fusedstep::detail {

/// Consecutive ranks.
struct RankRange {
  int begin = 0, end = 0;

  int count() const { return end - begin; }
  bool has(int rank) const { return rank >= begin && rank < end; }
};

/// Where workers and their groups are.
///
/// A sender is what encodes: a group, or without groups a worker. The ranks that host a group split
/// the owners among them, and each sums and encodes the group's values for its slice of the owners.
/// In the same way, the ranks of a team each receive one slice of the results and pass it on to the
/// others. So nothing crosses between groups twice.
class Topology {
 public:
  Topology(const ExchangeSpec& spec, int ranks);

  int ranks() const { return ranks_; }
  bool grouped() const { return !group_starts_.empty(); }
  int sender_count() const {
    return grouped() ? static_cast<int>(group_starts_.size()) - 1 : worker_starts_.back();
  }

  WorkerRange workers_on(int rank) const {
    return {worker_starts_[rank], worker_starts_[rank + 1] - worker_starts_[rank]};
  }
  int rank_of(int worker) const;
  WorkerRange workers_of(int sender) const;
  /// From the rank of a sender's first worker to that of its last.
  RankRange hosts_of(int sender) const;
  WorkerRange senders_on(int rank) const;
  /// A rank is in the team of the group of its first worker, or without workers, in the one before.
  RankRange team_of(int rank) const;
  bool has_teams() const { return std::ssize(team_starts_) <= ranks_; }

  /// The owners that one of some ranks looks after.
  RankRange slice(RankRange among, int rank) const;
  /// The one of some ranks that looks after an owner.
  int keeper(RankRange among, int owner) const;

 private:
  int sender_of(int worker) const;

  int ranks_;
  std::vector<int> worker_starts_, group_starts_,
      team_starts_;  ///< Each has one more, for the end.
};

}  // namespace fusedstep::detail
