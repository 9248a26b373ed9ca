#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <fusedstep/comm/plan/bucket_plan.hpp>

namespace fusedstep::detail {

/// One step of the work on a bucket. Each stage but the last is followed by messages. The table
/// lists the stages of each operation. With groups, a sum first runs `gather_group`.
///
///   all-reduce                          encode, reduce, relay (with relay groups), decode
///   reduce-scatter, direct all-reduce   encode, sum
///   all-gather                          encode_owned, decode
///   broadcast                           scatter, forward, decode
enum class Stage : std::uint8_t {
  /// Workers' values are copied uncompressed, and sent to the ranks that sum their group.
  gather_group,
  /// Senders encode the bucket, and send each shard to its owner.
  encode,
  /// Owners add the messages, encode the sum, and send it to all ranks.
  reduce,
  /// Owners encode their own tensors, and send them to all ranks.
  encode_owned,
  /// The root encodes the bucket, and sends each shard to its owner.
  scatter,
  /// Owners send the shards that they got from the root to all other ranks.
  forward,
  /// Ranks pass the results that they got on to their relay group.
  relay,
  /// The results are decoded into the caller's tensors.
  decode,
  /// The senders' messages are added into the caller's tensors.
  sum
};

/// The parts of a rank's buffer. Each part holds some arrays for each bucket in flight.
enum class Area : std::uint8_t {
  /// The bucket's uncompressed values, for each local worker.
  group_local,
  /// The uncompressed shards that this rank serves, for each remote worker of its groups.
  group_remote,
  /// Those shards, summed over one group.
  summed,
  /// The encoded bucket, for each local sender.
  encoded,
  /// This rank's encoded shard, for each remote sender.
  received,
  /// The encoded result of the whole bucket, from all owners.
  reduced
};

/// One message to or from another rank, with its offset in this rank's buffer.
struct Transfer {
  int peer;
  std::int64_t offset, bytes;
  /// If the routes split at tensors, these say which values it holds, and whose.
  TensorPart part = {};
  int local_sender = 0;
};

/// The messages that follow one stage of one bucket.
struct Transfers {
  std::vector<Transfer> sends, receives;
};

/// Says which stages one rank runs, how its buffer is laid out, and which messages follow each
/// stage. The topology and the buckets must outlive it.
class Routes {
 public:
  /// Each stage works this many buckets behind the one before, so that messages travel while ranks
  /// compute.
  static constexpr int max_lag = 2;
  /// The bytes that are kept free behind each direct message, for the header of a call.
  static constexpr std::int64_t header_bytes = 32;

  /// If `direct` is true, every rank receives whole messages and adds them itself.
  Routes(const ExchangeSpec& spec, const Topology& topology, const BucketPlan& buckets, int rank,
         bool direct);

  const std::vector<Stage>& stages() const { return stages_; }
  /// Returns whether the first stage has exactly one message from each rank to each other rank. The
  /// answer is the same on all ranks.
  bool links_all_pairs() const;
  /// Returns whether each message holds a part of only one tensor.
  bool splits_at_tensors() const { return splits_at_tensors_; }
  /// Returns `max_lag`, or 0 if there is only one rank or one bucket.
  int lag() const { return lag_; }
  int rank() const { return rank_; }
  /// Returns the workers that this rank hosts.
  WorkerRange workers() const { return workers_; }
  /// Returns the senders for which this rank encodes.
  WorkerRange senders() const { return senders_; }
  /// Returns the senders whose message to this rank is encoded by this rank, and so is not sent.
  WorkerRange own_senders() const { return own_senders_; }
  /// Returns the owners whose shards this rank adds: itself, or all if the exchange is direct.
  RankRange summed() const { return direct_ ? RankRange{0, ranks_} : RankRange{rank_, rank_ + 1}; }
  /// Returns the owners for which this rank encodes the values of a local sender.
  RankRange served_owners(int sender) const {
    return topology_->served_owners(topology_->ranks_of(sender), rank_);
  }
  /// Returns the array of `Area::group_remote` that holds a remote worker's values.
  int group_remote_index(int worker) const;

  std::int64_t buffer_bytes() const { return buffer_bytes_; }
  /// Returns the bytes from one array of an area to the next.
  std::int64_t stride(Area area) const { return layouts_[static_cast<int>(area)].stride; }
  /// Returns where one of a bucket's arrays in an area starts in the buffer.
  std::int64_t offset(Area area, const Bucket& bucket, int array = 0) const {
    const AreaLayout& layout = layouts_[static_cast<int>(area)];
    return layout.start + (bucket.index % layout.depth * layout.arrays + array) * layout.stride;
  }

  /// Replaces `transfers` with the messages that follow a stage. The two ranks of a pair list the
  /// messages between them in the same order.
  void list(Stage stage, const Bucket& bucket, Transfers& transfers) const;

 private:
  /// An area is a ring of `depth` buckets, each with `arrays` arrays that are `stride` bytes apart.
  struct AreaLayout {
    std::int64_t arrays = 0, depth = 1, stride = 0, start = 0;
  };

  void choose_stages(Operation operation);
  void lay_out_buffer();
  void list_group_transfers(const Bucket& bucket, Transfers& transfers) const;
  void list_to_owners(const Bucket& bucket, Transfers& transfers) const;
  void list_from_owners(const Bucket& bucket, Transfers& transfers) const;
  /// Appends the transfers of the encoded shards of `owners`, which start at `offset`.
  void add_shards(std::vector<Transfer>& list, int peer, std::int64_t offset, const Bucket& bucket,
                  RankRange owners, int local_sender = 0) const;
  /// Does that for the shards of `owners` in `Area::reduced`.
  void add_reduced(std::vector<Transfer>& list, int peer, const Bucket& bucket,
                   RankRange owners) const;

  const Topology* topology_;
  const BucketPlan* buckets_;
  int rank_, ranks_;
  /// The root of a broadcast, or -1.
  int root_;
  bool direct_, splits_at_tensors_;
  std::int64_t value_bytes_;
  WorkerRange workers_, senders_, own_senders_;
  std::vector<Stage> stages_;
  int lag_;
  std::array<AreaLayout, 6> layouts_{};
  std::int64_t buffer_bytes_ = 0;
};

}  // namespace fusedstep::detail
