#pragma once

#include <cstdint>
#include <functional>

#include <fusedstep/comm/plan/routes.hpp>

namespace fusedstep::detail {

/// All that one rank works out before its first call. It allocates no buffer, and needs no ranks.
class ExchangePlan {
 public:
  static constexpr std::int64_t buffer_budget = 48 << 20;

  /// Takes a valid spec with its `bucket_bytes` set. Buckets shrink until the buffers fit the
  /// budget, for which `most_of_all` gives the largest of the ranks' values.
  ExchangePlan(ExchangeSpec spec, int rank, int ranks,
               const std::function<std::int64_t(std::int64_t)>& most_of_all);
  ExchangePlan(const ExchangePlan&) = delete;
  ExchangePlan& operator=(const ExchangePlan&) = delete;

  const ExchangeSpec& spec() const { return spec_; }
  const Layout& layout() const { return layout_; }
  const Topology& topology() const { return topology_; }
  const BucketPlan& buckets() const { return buckets_; }
  const Routes& routes() const { return routes_; }
  std::int64_t bytes_sent() const { return bytes_sent_; }
  /// The most sends, or receives, that follow one stage.
  std::size_t most_transfers() const { return most_transfers_; }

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
