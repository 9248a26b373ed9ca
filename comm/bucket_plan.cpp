#include <fusedstep/comm/bucket_plan.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/scalar.hpp>

namespace fusedstep::detail {
namespace {

constexpr std::int64_t buffer_budget = 48 << 20;

/// The most encoded bytes of a bucket that keep one rank's buffers within the budget: for each
/// bucket in flight, its workers' messages, about as much from the others, and the result.
std::int64_t max_bucket_wire(int workers, int ranks) {
  const std::int64_t in_flight = ranks == 1 ? 1 : 2 * BucketPlan::lag + 1;
  return buffer_budget / (in_flight * (2 * ceil_div(workers, ranks) + 1));
}

}  // namespace

BucketPlan::BucketPlan(std::span<const std::int64_t> sizes, const CodecInfo& codec, int workers,
                       int ranks, std::int64_t bucket_bytes)
    : ranks_(ranks), blocks_(split_into_chunks(sizes, codec.block)), places_{{0, 0}} {
  places_.reserve(blocks_.size() + 1);
  for (const Chunk& block : blocks_) {
    places_.push_back({places_.back().value + Arena::padded(block.count),
                       places_.back().wire + codec.wire_bytes(block.count)});
  }

  const std::int64_t max_values = bucket_bytes / std::int64_t{sizeof(float)};
  const std::int64_t max_wire = max_bucket_wire(workers, ranks);
  for (std::int64_t block = 0; block < std::ssize(blocks_); ++block) {
    const BlockRange grown{bucket_starts_.empty() ? 0 : bucket_starts_.back(), block + 1};
    // With fewer blocks than ranks in a bucket, a few ranks would own everything.
    const bool full =
        grown.count() > ranks && (values(grown) > max_values || wire_bytes(grown) > max_wire);
    if (block == 0 || full) bucket_starts_.push_back(block);
  }
  bucket_starts_.push_back(std::ssize(blocks_));
}

BlockRange BucketPlan::share(std::int64_t bucket_index, int owner) const {
  const BlockRange whole = bucket(bucket_index);
  return {whole.begin + whole.count() * owner / ranks_,
          whole.begin + whole.count() * (owner + 1) / ranks_};
}

}  // namespace fusedstep::detail
