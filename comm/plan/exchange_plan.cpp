#include <algorithm>
#include <numeric>
#include <utility>

#include <fusedstep/comm/plan/exchange_plan.hpp>

namespace fusedstep::detail {
namespace {

/// Returns the layout of the tensors, sorted by owner if they have owners.
Layout layout_of(const ExchangeSpec& spec) {
  std::vector<std::size_t> order(spec.owners.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](std::size_t tensor) { return std::pair(spec.owners[tensor], tensor); });
  return {spec.parameters,      find_codec(spec.options.codec), spec.options.encoding,
          spec.options.columns, wire_type(spec.options),        order};
}

}  // namespace

ExchangePlan::ExchangePlan(ExchangeSpec spec, int rank, int ranks,
                           const std::function<std::int64_t(std::int64_t)>& max_over_ranks)
    : spec_(std::move(spec)),
      layout_(layout_of(spec_)),
      topology_(spec_, ranks),
      max_values_(std::min(spec_.options.bucket_bytes / layout_.value_bytes(),
                           layout_.extent(layout_.all()).value)),
      buckets_(layout_, spec_, ranks, max_values_),
      routes_(spec_, topology_, buckets_, rank, is_direct()) {
  constexpr std::int64_t min_bucket_values = 256;
  // However small a bucket is, an owner receives a piece from every sender. With very many senders,
  // the budget must allow for that.
  std::int64_t piece_bytes = 0;
  for (const LayoutRow& row : layout_.rows())
    piece_bytes = std::max(
        piece_bytes,
        layout_.extent({row.first_piece, std::min(row.first_piece + 1, layout_.all().end)}).wire);
  const std::int64_t budget =
      std::max(buffer_budget,
               buffer_budget / 2 + (Routes::max_lag + 1) * piece_bytes * topology_.sender_count());
  for (std::int64_t need = 0; max_values_ > min_bucket_values &&
                              (need = max_over_ranks(routes_.buffer_bytes())) > budget;) {
    // The bucket shrinks by budget / need, and by at least a quarter. The arithmetic is in
    // integers, so that all ranks round alike.
    max_values_ = max_values_ * std::clamp<std::int64_t>(1024 * budget / need, 1, 768) / 1024;
    buckets_ = BucketPlan(layout_, spec_, ranks, max_values_);
    routes_ = Routes(spec_, topology_, buckets_, rank, is_direct());
  }

  Transfers transfers;
  each_bucket([&](const Bucket& bucket) {
    for (const Stage stage : routes_.stages()) {
      routes_.list(stage, bucket, transfers);
      for (const Transfer& send : transfers.sends) bytes_sent_ += send.bytes;
      most_transfers_ =
          std::max({most_transfers_, transfers.sends.size(), transfers.receives.size()});
    }
  });
}

/// Returns whether every rank receives all messages and adds them itself. That is possible if
/// nothing is compressed, since the sum then needs no second encoding. It saves a round of
/// messages, which pays if the message is small, or if it puts no more bytes on the wire.
bool ExchangePlan::is_direct() const {
  constexpr std::int64_t small_bytes = 64 << 10;
  const bool exact =
      std::ranges::all_of(layout_.rows(), [](const LayoutRow& row) { return row.codec == 0; });
  if (spec_.operation != Operation::all_reduce || !exact || topology_.grouped()) return false;
  const int workers = topology_.sender_count();
  return topology_.ranks() == 1 || workers * (topology_.ranks() - 1) <= 2 ||
         layout_.extent(layout_.all()).wire <= small_bytes / workers;
}

}  // namespace fusedstep::detail
