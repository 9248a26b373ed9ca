#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/codec/stages.hpp>

namespace fusedstep::detail {

struct BlockRange {
  std::int64_t begin, end;

  std::int64_t count() const { return end - begin; }
};

/// How an exchange is cut up. Blocks are grouped into buckets, which travel one after another, and
/// each rank owns one share of every bucket. No result depends on any of it.
class BucketPlan {
 public:
  /// A bucket waits this many turns between two stages, so that the wire works while ranks compute.
  static constexpr int lag = 2;

  /// `bucket_bytes` counts values before encoding. It is lowered to keep the buffers bounded.
  BucketPlan(std::span<const std::int64_t> sizes, const CodecInfo& codec, int workers, int ranks,
             std::int64_t bucket_bytes);

  const std::vector<Chunk>& blocks() const { return blocks_; }
  /// Has one more row than there are blocks, for the end.
  const std::vector<BlockPlace>& places() const { return places_; }

  std::int64_t bucket_count() const { return std::ssize(bucket_starts_) - 1; }
  BlockRange bucket(std::int64_t index) const {
    return {bucket_starts_[index], bucket_starts_[index + 1]};
  }
  BlockRange share(std::int64_t bucket_index, int owner) const;

  std::int64_t values(BlockRange range) const {
    return places_[range.end].value - places_[range.begin].value;
  }
  std::int64_t wire_bytes(BlockRange range) const {
    return places_[range.end].wire - places_[range.begin].wire;
  }
  BlockRange all() const { return {0, std::ssize(blocks_)}; }

 private:
  int ranks_;
  std::vector<Chunk> blocks_;
  std::vector<BlockPlace> places_;
  std::vector<std::int64_t> bucket_starts_;
};

}  // namespace fusedstep::detail
