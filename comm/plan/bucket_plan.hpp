#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <fusedstep/comm/plan/topology.hpp>
#include <fusedstep/kernels/codec/layout.hpp>

namespace fusedstep::detail {

/// The pieces that travel together. A bucket has one shard for each rank, which is that shard's
/// owner. In a buffer, the shards lie end to end in the order of their owners.
struct Bucket {
  std::int64_t index = -1;
  std::vector<PieceRange> shards;
  /// The start of each shard within the bucket, and one more entry for the end.
  std::vector<LayoutOffset> starts;

  explicit Bucket(int ranks) : shards(ranks), starts(ranks + 1) {}

  RankRange all() const { return {0, static_cast<int>(shards.size())}; }
  /// Returns the values and the bytes in the shards of `owners`.
  LayoutOffset extent(RankRange owners) const {
    return {starts[owners.end].value - starts[owners.begin].value,
            starts[owners.end].wire - starts[owners.begin].wire};
  }

  /// Calls `use(pieces, start)` for the shards of `owners`. Shards whose pieces follow one another
  /// in the layout are joined into one call, which can then be one launch.
  template <class Use>
  void each_run(RankRange owners, const Use& use) const {
    for (int first = owners.begin, end = 0; first < owners.end; first = end) {
      for (end = first + 1; end < owners.end && shards[end].begin == shards[end - 1].end;) ++end;
      const PieceRange pieces{shards[first].begin, shards[end - 1].end};
      if (pieces.count() > 0) use(pieces, starts[first]);
    }
  }
};

/// The values of one tensor that lie in some shards of a bucket.
struct TensorPart {
  /// The tensor's position in the caller's list.
  int tensor = 0;
  /// The position of the first value in that tensor, and the number of values.
  std::int64_t first = 0, count = 0;
  /// The bytes that precede the part in the message of those shards, and its own.
  std::int64_t wire = 0, bytes = 0;
};

/// Cuts a collective's tensors into buckets, which travel one after another. No result depends on
/// the cuts. Buckets are computed when they are needed, so the plan's memory does not grow with
/// ranks times buckets.
class BucketPlan {
 public:
  /// Plans buckets of about `max_values` values, and of at least one piece. The layout must outlive
  /// the plan.
  /// - If tensors have owners, the layout must be sorted by owner. Each bucket then takes an equal
  ///   fraction of every owner's pieces.
  /// - Otherwise a bucket is a run of consecutive pieces, which is split evenly among the ranks.
  BucketPlan(const Layout& layout, const ExchangeSpec& spec, int ranks, std::int64_t max_values);

  std::int64_t count() const { return count_; }
  /// Makes `bucket` the one with this `index`, without allocating.
  void fill(std::int64_t index, Bucket& bucket) const;

  /// Calls `use(part)` for each `TensorPart` in the shards of `owners`, in order. The tensors must
  /// not be compressed.
  template <class Use>
  void each_part(const Bucket& bucket, RankRange owners, const Use& use) const {
    bucket.each_run(owners, [&](PieceRange pieces, LayoutOffset start) {
      const LayoutRow* row = &layout_->rows()[layout_->row_of(pieces.begin)];
      const std::int64_t origin =
          row->place_of(pieces.begin).wire - (start.wire - bucket.starts[owners.begin].wire);
      for (; row->first_piece < pieces.end; ++row) {
        const std::int64_t piece = std::max(pieces.begin, row->first_piece);
        const std::int64_t first = (piece - row->first_piece) * row->piece_length();
        const std::int64_t end =
            std::min(row->size, (pieces.end - row->first_piece) * row->piece_length());
        if (end == first) continue;
        use(TensorPart{.tensor = row->tensor,
                       .first = first,
                       .count = end - first,
                       .wire = row->place_of(piece).wire - origin,
                       .bytes = byte_size(layout_->wire_type(), end - first)});
      }
    });
  }

 private:
  const Layout* layout_;
  int ranks_;
  bool has_owners_;
  std::int64_t count_ = 0;
  /// The first piece of each owner if tensors have owners, or else of each bucket, and then the
  /// end.
  std::vector<std::int64_t> starts_;
};

}  // namespace fusedstep::detail
