#pragma once

#include <vector>

#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/comm/workers.hpp>

namespace fusedstep::detail {

/// The ranks from `begin` up to, but not including, `end`.
struct RankRange {
  int begin = 0, end = 0;

  int count() const { return end - begin; }
  bool has(int rank) const { return rank >= begin && rank < end; }
};

/// Maps logical workers and their groups to ranks. It is the same on all ranks.
///
/// A sender is what encodes a message: a group, or a worker if there are no groups. An owner is a
/// rank in its role of adding all senders' messages for its shard of a bucket.
///
/// With groups, two kinds of ranges of ranks divide the owners among their members, so that nothing
/// crosses between groups twice:
/// - Each rank of a group sums and encodes the group's values for the owners that it serves.
/// - Each rank of a relay group receives the results of the owners that it serves, and passes them
///   on to the other members.
///
/// For example, take four ranks with one worker each, in groups of two. Ranks 0 and 2 serve owners
/// 0 and 1, and ranks 1 and 3 serve owners 2 and 3. The relay groups are ranks 0-1 and ranks 2-3.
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
  /// Returns the ranks from that of a sender's first worker to that of its last.
  RankRange ranks_of(int sender) const;
  /// Returns the senders for which a rank encodes.
  WorkerRange senders_on(int rank) const;
  /// Returns the consecutive ranks whose first workers are in the same group as this rank's. A rank
  /// without workers joins the rank before it. Without groups, each rank is alone.
  RankRange relay_group_of(int rank) const;
  /// Returns whether any relay group has several ranks.
  bool has_relay_groups() const { return std::ssize(relay_group_starts_) <= ranks_; }

  /// Returns the owners that `rank` serves, when the ranks `among` divide all owners evenly.
  RankRange served_owners(RankRange among, int rank) const;
  /// Returns the rank of `among` that serves `owner`. It is the inverse of `served_owners`.
  int rank_serving(RankRange among, int owner) const;

 private:
  int sender_of(int worker) const;

  int ranks_;
  /// These hold the first worker of each rank, the first worker of each group, and the first rank
  /// of each relay group. Each has one more entry for the end.
  std::vector<int> worker_starts_, group_starts_, relay_group_starts_;
};

}  // namespace fusedstep::detail
