#include <algorithm>

#include <fusedstep/comm/plan/routes.hpp>

namespace fusedstep::detail {
namespace {

int end_of(WorkerRange range) { return range.first + range.count; }

/// Returns the position of `index` among the indices that are not in `own`.
int index_among_others(int index, WorkerRange own) {
  return index < own.first ? index : index - own.count;
}

/// Appends a transfer, unless it is empty.
void add(std::vector<Transfer>& list, int peer, std::int64_t offset, std::int64_t bytes) {
  if (bytes > 0) list.push_back({.peer = peer, .offset = offset, .bytes = bytes});
}

/// Calls `use` for each rank of `among` but `rank`. Each rank starts with its neighbour, so that no
/// rank is the first target of all.
template <class Use>
void each_other(RankRange among, int rank, const Use& use) {
  for (int distance = 1; distance < among.count(); ++distance)
    use(among.begin + (rank - among.begin + distance) % among.count());
}

}  // namespace

Routes::Routes(const ExchangeSpec& spec, const Topology& topology, const BucketPlan& buckets,
               int rank, bool direct)
    : topology_(&topology),
      buckets_(&buckets),
      rank_(rank),
      ranks_(topology.ranks()),
      root_(spec.operation == Operation::broadcast ? spec.root : -1),
      direct_(direct),
      splits_at_tensors_(detail::splits_at_tensors(spec)),
      value_bytes_(byte_size(compute_type(spec.options.type), 1)),
      workers_(topology.workers_on(rank)),
      senders_(topology.senders_on(rank)),
      own_senders_(senders_),
      lag_(ranks_ == 1 || buckets.count() == 1 ? 0 : max_lag) {
  // Only the first and the last sender can have workers on other ranks, one of which may serve this
  // rank as an owner.
  if (own_senders_.count > 0 && !served_owners(own_senders_.first).has(rank))
    own_senders_ = {senders_.first + 1, senders_.count - 1};
  if (own_senders_.count > 0 && !served_owners(end_of(own_senders_) - 1).has(rank))
    --own_senders_.count;
  choose_stages(spec.operation);
  lay_out_buffer();
}

void Routes::choose_stages(Operation operation) {
  if (operation == Operation::broadcast) {
    stages_ = {Stage::scatter, Stage::forward, Stage::decode};
  } else if (operation == Operation::all_gather) {
    stages_ = {Stage::encode_owned, Stage::decode};
  } else if (operation == Operation::reduce_scatter || direct_) {
    stages_ = {Stage::encode, Stage::sum};
  } else if (topology_->has_relay_groups()) {
    stages_ = {Stage::encode, Stage::reduce, Stage::relay, Stage::decode};
  } else {
    stages_ = {Stage::encode, Stage::reduce, Stage::decode};
  }
  if (topology_->grouped()) stages_.insert(stages_.begin(), Stage::gather_group);
}

/// Decides how many arrays each area has, sizes them for the largest bucket, and puts the areas end
/// to end.
void Routes::lay_out_buffer() {
  const BucketPlan& buckets = *buckets_;
  const auto layout = [&](Area area) -> AreaLayout& { return layouts_[static_cast<int>(area)]; };
  const auto has = [&](Stage stage) { return std::ranges::count(stages_, stage) > 0; };
  // An array that is in use for `hops` rounds of messages needs a copy for each bucket that starts
  // meanwhile.
  const auto depth = [&](int hops) {
    return std::clamp<std::int64_t>(buckets.count(), 1, hops * lag_ + 1);
  };
  const bool gathers_group = has(Stage::gather_group) && senders_.count > 0;
  if (gathers_group) {
    layout(Area::group_local) = {.arrays = workers_.count, .depth = depth(1)};
    layout(Area::group_remote) = {
        .arrays = group_remote_index(end_of(topology_->workers_of(end_of(senders_) - 1))),
        .depth = depth(1)};
    layout(Area::summed) = {.arrays = 1};
  }
  if (has(Stage::encode)) {
    layout(Area::encoded) = {.arrays = senders_.count, .depth = depth(1)};
    layout(Area::received) = {.arrays = topology_->sender_count() - own_senders_.count,
                              .depth = depth(1)};
  }
  if (has(Stage::decode))
    layout(Area::reduced) = {.arrays = 1,
                             .depth = depth(has(Stage::relay) || has(Stage::forward) ? 2 : 1)};

  const auto reserve = [&](Area area, std::int64_t bytes) {
    layout(area).stride = std::max(layout(area).stride, ceil_div(bytes, 128) * 128);
  };
  Bucket bucket(ranks_);
  for (std::int64_t index = 0; index < buckets.count(); ++index) {
    buckets.fill(index, bucket);
    const LayoutOffset whole = bucket.extent(bucket.all());
    reserve(Area::group_local, whole.value * value_bytes_);
    reserve(Area::encoded, whole.wire + (direct_ ? header_bytes : 0));
    reserve(Area::received, bucket.extent(summed()).wire + (direct_ ? header_bytes : 0));
    reserve(Area::reduced, whole.wire);
    for (int sender = senders_.first; gathers_group && sender < end_of(senders_); ++sender) {
      const std::int64_t bytes = bucket.extent(served_owners(sender)).value * value_bytes_;
      reserve(Area::summed, bytes);
      if (topology_->ranks_of(sender).count() > 1) reserve(Area::group_remote, bytes);
    }
  }
  for (AreaLayout& next : layouts_) {
    next.start = buffer_bytes_;
    buffer_bytes_ += next.depth * next.arrays * next.stride;
  }
}

bool Routes::links_all_pairs() const {
  for (int rank = 0; rank < ranks_; ++rank) {
    if (topology_->workers_on(rank).count != 1) return false;
  }
  return direct_ && !splits_at_tensors_ && ranks_ > 1;
}

int Routes::group_remote_index(int worker) const {
  return index_among_others(worker, workers_) - topology_->workers_of(senders_.first).first;
}

void Routes::list(Stage stage, const Bucket& bucket, Transfers& transfers) const {
  transfers.sends.clear();
  transfers.receives.clear();
  if (stage == Stage::gather_group) {
    list_group_transfers(bucket, transfers);
  } else if (stage == Stage::encode) {
    list_to_owners(bucket, transfers);
  } else if (stage == Stage::scatter && rank_ == root_) {
    each_other(bucket.all(), rank_,
               [&](int peer) { add_reduced(transfers.sends, peer, bucket, {peer, peer + 1}); });
  } else if (stage == Stage::scatter) {
    add_reduced(transfers.receives, root_, bucket, summed());
  } else if (stage == Stage::relay) {
    const RankRange relay_group = topology_->relay_group_of(rank_);
    each_other(relay_group, rank_, [&](int peer) {
      add_reduced(transfers.sends, peer, bucket, topology_->served_owners(relay_group, rank_));
      add_reduced(transfers.receives, peer, bucket, topology_->served_owners(relay_group, peer));
    });
  } else if (stage != stages_.back()) {
    list_from_owners(bucket, transfers);
  }
}

/// Lists the messages within each group that spans several ranks. Each rank of the group gets, from
/// every worker, the shards of the owners that it serves.
void Routes::list_group_transfers(const Bucket& bucket, Transfers& transfers) const {
  for (int sender = senders_.first; sender < end_of(senders_); ++sender) {
    const RankRange hosts = topology_->ranks_of(sender);
    const WorkerRange group = topology_->workers_of(sender);
    for (int worker = group.first; hosts.count() > 1 && worker < end_of(group); ++worker) {
      const int host = topology_->rank_of(worker);
      if (host != rank_) {
        add(transfers.receives, host,
            offset(Area::group_remote, bucket, group_remote_index(worker)),
            bucket.extent(served_owners(sender)).value * value_bytes_);
        continue;
      }
      each_other(hosts, rank_, [&](int peer) {
        const RankRange theirs = topology_->served_owners(hosts, peer);
        add(transfers.sends, peer,
            offset(Area::group_local, bucket, worker - workers_.first) +
                bucket.starts[theirs.begin].value * value_bytes_,
            bucket.extent(theirs).value * value_bytes_);
      });
    }
  }
}

/// Lists the messages that take each sender's encoded shards to their owners.
void Routes::list_to_owners(const Bucket& bucket, Transfers& transfers) const {
  for (int local = 0; local < senders_.count; ++local) {
    const RankRange owners = served_owners(senders_.first + local);
    each_other(bucket.all(), rank_, [&](int peer) {
      if (!owners.has(peer)) return;
      const RankRange theirs = direct_ ? bucket.all() : RankRange{peer, peer + 1};
      add_shards(transfers.sends, peer,
                 offset(Area::encoded, bucket, local) + bucket.starts[theirs.begin].wire, bucket,
                 theirs, local);
    });
  }
  for (int sender = 0; sender < topology_->sender_count(); ++sender) {
    const int peer = topology_->rank_serving(topology_->ranks_of(sender), rank_);
    if (peer == rank_) continue;
    add_shards(transfers.receives, peer,
               offset(Area::received, bucket, index_among_others(sender, own_senders_)), bucket,
               summed());
  }
}

/// Lists the messages that take each owner's result to one rank of every relay group. The root of a
/// broadcast has the result already.
void Routes::list_from_owners(const Bucket& bucket, Transfers& transfers) const {
  const auto receives_from = [&](int rank, int owner) {
    return rank != root_ && topology_->rank_serving(topology_->relay_group_of(rank), owner) == rank;
  };
  each_other(bucket.all(), rank_, [&](int peer) {
    if (receives_from(peer, rank_)) add_reduced(transfers.sends, peer, bucket, summed());
    if (receives_from(rank_, peer)) add_reduced(transfers.receives, peer, bucket, {peer, peer + 1});
  });
}

void Routes::add_reduced(std::vector<Transfer>& list, int peer, const Bucket& bucket,
                         RankRange owners) const {
  add_shards(list, peer, offset(Area::reduced, bucket) + bucket.starts[owners.begin].wire, bucket,
             owners);
}

void Routes::add_shards(std::vector<Transfer>& list, int peer, std::int64_t offset,
                        const Bucket& bucket, RankRange owners, int local_sender) const {
  if (!splits_at_tensors_) {
    add(list, peer, offset, bucket.extent(owners).wire);
    return;
  }
  buckets_->each_part(bucket, owners, [&](const TensorPart& part) {
    list.push_back({.peer = peer,
                    .offset = offset + part.wire,
                    .bytes = part.bytes,
                    .part = part,
                    .local_sender = local_sender});
  });
}

}  // namespace fusedstep::detail
