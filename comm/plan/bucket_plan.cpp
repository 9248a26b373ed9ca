#include <algorithm>

#include <fusedstep/comm/plan/bucket_plan.hpp>

namespace fusedstep::detail {
namespace {

/// Returns the start of part `part`, when `count` things are cut into `parts` nearly equal parts.
/// `phase`, which is below `parts`, shifts which parts are the longer ones.
std::int64_t part_of(std::int64_t count, std::int64_t part, std::int64_t parts,
                     std::int64_t phase) {
  return static_cast<std::int64_t>(__extension__(static_cast<__int128>(count) * part + phase) /
                                   parts);
}

}  // namespace

BucketPlan::BucketPlan(const Layout& layout, const ExchangeSpec& spec, int ranks,
                       std::int64_t max_values)
    : layout_(&layout), ranks_(ranks), has_owners_(spec.has_owners()) {
  const std::vector<LayoutRow>& rows = layout.rows();
  if (has_owners_) {
    // Growing the list at an owner's first tensor also gives an empty range to owners without any.
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const int owner = row + 1 < rows.size() ? spec.owners[rows[row].tensor] : ranks;
      starts_.resize(owner + 1, rows[row].first_piece);
    }
    count_ = std::min(ceil_div(rows.back().start.value, std::max<std::int64_t>(max_values, 1)),
                      layout.all().end);
    return;
  }

  starts_.push_back(0);
  // `cut_until` adds buckets up to piece `end`. Each is as long as `max_values` allows, but not
  // empty.
  const auto cut_until = [&](std::int64_t end) {
    for (std::int64_t begin = starts_.back(); begin < end; begin = starts_.back())
      starts_.push_back(
          std::clamp(layout.piece_at(layout.place(begin).value + max_values), begin + 1, end));
  };
  for (const std::int64_t last : spec.options.bucket_splits) cut_until(rows[last + 1].first_piece);
  cut_until(layout.all().end);
  count_ = std::ssize(starts_) - 1;
}

void BucketPlan::fill(std::int64_t index, Bucket& bucket) const {
  if (bucket.index == index) return;
  bucket.index = index;
  for (int owner = 0; owner < ranks_; ++owner) {
    // `owned` returns the owner's first piece in bucket `at`. Each owner has its own phase, so that
    // owners with fewer pieces than there are buckets do not all fill the same bucket.
    const auto owned = [&](std::int64_t at) {
      return starts_[owner] +
             part_of(starts_[owner + 1] - starts_[owner], at, count_, count_ * owner / ranks_);
    };

    // `split_evenly` returns the first piece of rank `at` in this bucket.
    const auto split_evenly = [&](std::int64_t at) {
      return starts_[index] + (starts_[index + 1] - starts_[index]) * at / ranks_;
    };
    bucket.shards[owner] = has_owners_ ? PieceRange{owned(index), owned(index + 1)}
                                       : PieceRange{split_evenly(owner), split_evenly(owner + 1)};
    const LayoutOffset extent = layout_->extent(bucket.shards[owner]);
    bucket.starts[owner + 1] = {bucket.starts[owner].value + extent.value,
                                bucket.starts[owner].wire + extent.wire};
  }
}

}  // namespace fusedstep::detail
