#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <fusedstep/comm/plan/bucket_plan.hpp>

namespace fusedstep::detail {

/// What happens to a bucket, and then where it goes.
enum class Stage : std::uint8_t {
  pool,     ///< Workers' values are copied, for the ranks that sum their group.
  encode,   ///< Senders encode, for the owners.
  reduce,   ///< Owners add and encode again, for all.
  offer,    ///< Owners encode their own tensors, for all.
  scatter,  ///< The root encodes, for the owners.
  forward,  ///< Owners pass that on to all.
  relay,    ///< Ranks pass results on to their team.
  decode,   ///< The last: results are decoded.
  sum       ///< The last instead: senders' messages are added into the results.
};

/// The kinds of buffers. Each holds some arrays for each bucket in flight.
enum class Area : std::uint8_t {
  pooled,     ///< The bucket's values, for each local worker.
  pooled_in,  ///< This rank's slice of them, for each other worker of its groups.
  summed,     ///< That slice, summed over one group.
  encoded,    ///< The bucket, for each local sender.
  received,   ///< This rank's share, for each other sender.
  reduced     ///< The bucket, from the owners.
};

/// Bytes that go to or come from another rank, at an offset in this rank's buffer.
struct Transfer {
  int peer;
  std::int64_t offset, bytes;
};

struct Transfers {
  std::vector<Transfer> sends, receives;
};

/// One rank's stages, buffers and messages. The topology must outlive it.
class Routes {
 public:
  /// A bucket waits this many turns between two stages, so that the wire works while ranks compute.
  static constexpr int max_lag = 2;
  /// Bytes that are kept free behind each direct message, for the header of a call.
  static constexpr std::int64_t header_room = 32;

  /// If `direct`, every rank sums everything for itself.
  Routes(const ExchangeSpec& spec, const Topology& topology, const BucketPlan& buckets, int rank,
         bool direct);

  const std::vector<Stage>& stages() const { return stages_; }
  /// Whether the first stage has exactly one message from each rank to each other. It is the same
  /// on all ranks.
  bool links_all_pairs() const;
  int lag() const { return lag_; }
  int rank() const { return rank_; }
  WorkerRange workers() const { return workers_; }
  WorkerRange senders() const { return senders_; }
  /// The local senders whose message for this rank it encodes itself.
  WorkerRange own_senders() const { return own_senders_; }
  /// The owners whose shares this rank sums.
  RankRange summed() const { return direct_ ? RankRange{0, ranks_} : RankRange{rank_, rank_ + 1}; }
  /// The owners for which this rank encodes a local sender's values.
  RankRange slice(int sender) const { return topology_->slice(topology_->hosts_of(sender), rank_); }
  /// Which array of `Area::pooled_in` holds a worker's values.
  int pooled_index(int worker) const;

  std::int64_t buffer_bytes() const { return buffer_bytes_; }
  std::int64_t stride(Area area) const { return rooms_[static_cast<int>(area)].stride; }
  /// Where an area's array for a bucket starts in the buffer.
  std::int64_t offset(Area area, const Bucket& bucket, int array = 0) const {
    const Room& room = rooms_[static_cast<int>(area)];
    return room.start + (bucket.index % room.depth * room.arrays + array) * room.stride;
  }

  /// Replaces `transfers` with those that follow a stage.
  void list(Stage stage, const Bucket& bucket, Transfers& transfers) const;

 private:
  struct Room {
    std::int64_t arrays = 0, depth = 1, stride = 0, start = 0;
  };

  void choose_stages(Operation operation);
  void make_room(const BucketPlan& buckets);
  void list_pooling(const Bucket& bucket, Transfers& transfers) const;
  void list_to_owners(const Bucket& bucket, Transfers& transfers) const;
  void list_from_owners(const Bucket& bucket, Transfers& transfers) const;
  /// Adds the owners' part of `Area::reduced`.
  void add_reduced(std::vector<Transfer>& list, int peer, const Bucket& bucket,
                   RankRange owners) const;

  const Topology* topology_;
  int rank_, ranks_;
  int root_;  ///< Of a broadcast, else -1.
  bool direct_;
  std::int64_t value_bytes_;
  WorkerRange workers_, senders_, own_senders_;
  std::vector<Stage> stages_;
  int lag_;
  std::array<Room, 6> rooms_{};
  std::int64_t buffer_bytes_ = 0;
};

}  // namespace fusedstep::detail
