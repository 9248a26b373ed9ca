#pragma once

#include <cstdint>
#include <functional>

#include <fusedstep/comm/plan/routes.hpp>

namespace fusedstep::detail {

/// Holds all that one rank works out before its first call: the layout, the topology, the buckets
/// and the routes. It allocates no buffer and sends nothing, so a test can plan for 1,024 ranks.
class ExchangePlan {
 public:
  /// The bytes that a rank's buffers should fit in.
  static constexpr std::int64_t buffer_budget = 48 << 20;

  /// Plans a valid `spec` whose `bucket_bytes` is set. Buckets shrink until the buffers of all
  /// ranks fit the budget. `max_over_ranks` must return the largest of the values that the ranks
  /// give it.
  ExchangePlan(ExchangeSpec spec, int rank, int ranks,
               const std::function<std::int64_t(std::int64_t)>& max_over_ranks);
  ExchangePlan(const ExchangePlan&) = delete;
  ExchangePlan& operator=(const ExchangePlan&) = delete;

  const ExchangeSpec& spec() const { return spec_; }
  const Layout& layout() const { return layout_; }
  const Topology& topology() const { return topology_; }
  const BucketPlan& buckets() const { return buckets_; }
  const Routes& routes() const { return routes_; }
  /// Returns the bytes that this rank sends in one call.
  std::int64_t bytes_sent() const { return bytes_sent_; }
  /// Returns the largest number of sends, or of receives, that follow one stage of one bucket.
  std::size_t most_transfers() const { return most_transfers_; }

  /// Calls `use(bucket)` for each bucket in order.
  template <class Use>
  void each_bucket(const Use& use) const {
    Bucket bucket(topology_.ranks());
    for (std::int64_t index = 0; index < buckets_.count(); ++index) {
      buckets_.fill(index, bucket);
      use(bucket);
    }
  }

 private:
  bool is_direct() const;

  ExchangeSpec spec_;
  Layout layout_;
  Topology topology_;
  std::int64_t max_values_;
  BucketPlan buckets_;
  Routes routes_;
  std::int64_t bytes_sent_ = 0;
  std::size_t most_transfers_ = 0;
};

}  // namespace fusedstep::detail
