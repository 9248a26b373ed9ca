#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/comm/run/residual_store.hpp>
#include <fusedstep/comm/run/stage_clock.hpp>

namespace fusedstep::detail {

/// One call's tensors, as kernels see them.
struct Operands {
  void* const* sources = nullptr;  ///< By local worker, then tensor.
  void* const* results = nullptr;
  double divisor = 1;
  bool non_temporal = false;  ///< Whether results are written past the caches.
  OverflowFlag overflow = {};
};

/// What a group's sum is divided by while it travels.
double headroom_for(const AllReduceOptions& options);

/// Launches the kernels of each stage, between the tensors, the residuals and the buffer.
class StageWork {
 public:
  StageWork(const Executor& executor, const ExchangePlan& plan, ResidualStore& residuals,
            StageClock& clock);

  std::byte* buffer() const { return buffer_.as<std::byte>(); }

  /// The `Guard`'s passes. They write `stamp` to `verdict` for a source that is not a number or is
  /// beyond `limit`, and for a result that is not finite after its `use`.
  void check_sources(void* const* sources, float limit, std::int64_t* verdict, std::int64_t stamp);
  void check_results(const ResultUse& use, std::int64_t* verdict, std::int64_t stamp);

  void begin(const Operands& operands);
  /// Each stage must be given the buckets in order.
  void run(Stage stage, const Bucket& bucket);

 private:
  void pool(const Bucket& bucket);
  void encode_workers(const Bucket& bucket, Area area);
  void encode_group(const Bucket& bucket, int local);
  void reduce(const Bucket& bucket, bool from_sources);
  void decode(const Bucket& bucket, bool from_senders);

  template <class Args>
  void launch(const char* label, PieceRange pieces, Args args, std::int64_t senders = 1);
  std::byte* at(Area area, const Bucket& bucket, int array = 0) const {
    return buffer() + routes_.offset(area, bucket, array);
  }
  /// Where a residual goes on after `done` values, or null if it is not kept.
  std::byte* within(const Tensor& residual, std::int64_t done) const;
  EncodeRules rules_for(int first_sender) const;
  /// The senders' messages for what this rank sums, from `start` in the bucket on.
  Messages messages_of_senders(const Bucket& bucket, Place start) const;

  Executor executor_;
  const ExchangePlan& plan_;
  const Routes& routes_;
  ResidualStore& residuals_;
  StageClock& clock_;
  std::int64_t tensor_count_, value_bytes_;
  double headroom_;
  StageLauncher stages_;
  Buffer buffer_;
  Operands operands_;
  std::vector<std::int64_t> senders_done_;  ///< Values of each residual that this call has passed.
  std::int64_t owner_done_ = 0;
};

}  // namespace fusedstep::detail
