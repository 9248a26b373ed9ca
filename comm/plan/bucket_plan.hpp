#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/comm/plan/topology.hpp>
#include <fusedstep/kernels/codec/layout.hpp>

namespace fusedstep::detail {

/// One bucket: a share for each owner, end to end.
struct Bucket {
  std::int64_t index = -1;
  std::vector<PieceRange> shares;
  std::vector<Place> starts;  ///< Within the bucket, with one more for the end.

  explicit Bucket(int ranks) : shares(ranks), starts(ranks + 1) {}

  RankRange all() const { return {0, static_cast<int>(shares.size())}; }
  Place extent(RankRange owners) const {
    return {starts[owners.end].value - starts[owners.begin].value,
            starts[owners.end].wire - starts[owners.begin].wire};
  }

  /// Calls `use(pieces, start)` for each run of the owners' shares that follow on in the layout.
  template <class Use>
  void each_run(RankRange owners, const Use& use) const {
    for (int first = owners.begin, end = 0; first < owners.end; first = end) {
      for (end = first + 1; end < owners.end && shares[end].begin == shares[end - 1].end;) ++end;
      const PieceRange pieces{shares[first].begin, shares[end - 1].end};
      if (pieces.count() > 0) use(pieces, starts[first]);
    }
  }
};

/// How an exchange is cut into buckets, which travel one after another. No result depends on it.
class BucketPlan {
 public:
  /// A bucket holds about `max_values`, and at least a piece. If tensors have owners, the layout
  /// must be in their order, and each bucket takes a part of every owner's. Otherwise it is a run
  /// of pieces, dealt out evenly. The layout must outlive the plan.
  BucketPlan(const Layout& layout, const ExchangeSpec& spec, int ranks, std::int64_t max_values);

  std::int64_t count() const { return count_; }
  void fill(std::int64_t index, Bucket& bucket) const;

 private:
  const Layout* layout_;
  int ranks_;
  bool has_owners_;
  std::int64_t count_ = 0;
  std::vector<std::int64_t> starts_;  ///< The first piece of each owner, or else of each bucket.
};

}  // namespace fusedstep::detail
