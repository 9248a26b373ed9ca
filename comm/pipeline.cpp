#include <algorithm>
#include <utility>

#include <fusedstep/comm/pipeline.hpp>
#include <fusedstep/kernels/core/scalar.hpp>
#include <fusedstep/kernels/launch/launch.hpp>

namespace fusedstep::detail {
namespace {

static_assert(2 * (2 * BucketPlan::lag + 1) <= Transport::channels);

std::int64_t whole_lines(std::int64_t bytes) { return ceil_div(bytes, 128) * 128; }

float* offset_or_null(const Buffer& buffer, std::int64_t values) {
  return buffer.bytes() > 0 ? buffer.as<float>() + values : nullptr;
}

}  // namespace

Pipeline::Pipeline(const Executor& executor, std::shared_ptr<Transport> transport,
                   const CodecInfo& codec, int workers, BucketPlan plan)
    : executor_(executor),
      transport_(std::move(transport)),
      codec_(codec),
      rank_(transport_->rank()),
      ranks_(transport_->size()),
      workers_(workers),
      local_(workers_of_rank(rank_, ranks_, workers)),
      plan_(std::move(plan)),
      blocks_(executor, "fusedstep::blocks", plan_.blocks()),
      places_(executor, "fusedstep::places", plan_.places()),
      lag_(ranks_ == 1 ? 0 : BucketPlan::lag),
      slots_(std::min(2 * lag_ + 1, plan_.bucket_count())),
      owned_before_{0} {
  for (std::int64_t bucket = 0; bucket < plan_.bucket_count(); ++bucket) {
    const BlockRange mine = plan_.share(bucket, rank_);
    bucket_stride_ = std::max(bucket_stride_, whole_lines(plan_.wire_bytes(plan_.bucket(bucket))));
    share_stride_ = std::max(share_stride_, whole_lines(plan_.wire_bytes(mine)));
    owned_before_.push_back(owned_before_.back() + plan_.values(mine));
  }
  slot_bytes_ = (local_.count + 1) * bucket_stride_ + (workers - local_.count) * share_stride_;
  buffers_ = Buffer(executor, "fusedstep::wire", slots_ * slot_bytes_);
  if (codec.lossy) {
    constexpr std::int64_t value_bytes = sizeof(float);
    worker_residuals_ = Buffer(executor, "fusedstep::worker_residuals",
                               local_.count * plan_.values(plan_.all()) * value_bytes);
    owner_residual_ =
        Buffer(executor, "fusedstep::owner_residual", owned_before_.back() * value_bytes);
  }
  sends_.reserve(static_cast<std::size_t>(local_.count + 1) * ranks_);
  receives_.reserve(workers + ranks_);
}

void Pipeline::run(const Operands& operands) {
  const std::int64_t buckets = plan_.bucket_count();
  for (std::int64_t turn = 0; turn < buckets + 2 * lag_; ++turn) {
    if (turn < buckets) encode(turn, operands);
    if (turn >= lag_ && turn - lag_ < buckets) reduce(turn - lag_, operands);
    if (turn >= 2 * lag_) decode(turn - 2 * lag_, operands);
  }
}

void Pipeline::encode(std::int64_t bucket, const Operands& operands) {
  const Slot slot = slot_of(bucket);
  const BlockRun run = run_of(plan_.bucket(bucket), operands);
  launch({executor_, "fusedstep::comm::encode", run.count * local_.count},
         EncodeArgs{run,
                    {operands.gradients, operands.tensor_count},
                    {offset_or_null(worker_residuals_, run.start.value), plan_.values(plan_.all())},
                    {slot.encoded, bucket_stride_}});

  const std::int64_t my_bytes = plan_.wire_bytes(plan_.share(bucket, rank_));
  // Each rank starts with its neighbour, so that no owner is everybody's first.
  for (int distance = 1; distance < ranks_; ++distance) {
    const int peer = (rank_ + distance) % ranks_;
    const BlockRange share = plan_.share(bucket, peer);
    for (int worker = 0; worker < local_.count && share.count() > 0; ++worker) {
      sends_.push_back({peer, slot.encoded + worker * bucket_stride_ + offset_of(bucket, share),
                        plan_.wire_bytes(share)});
    }
    const WorkerRange theirs = workers_of_rank(peer, ranks_, workers_);
    const int first_remote = theirs.first - (peer > rank_ ? local_.count : 0);
    for (int worker = 0; worker < theirs.count && my_bytes > 0; ++worker) {
      receives_.push_back(
          {peer, slot.received + (first_remote + worker) * share_stride_, my_bytes});
    }
  }
  start_messages(slot.to_owners);
}

void Pipeline::reduce(std::int64_t bucket, const Operands& operands) {
  const Slot slot = slot_of(bucket);
  const BlockRange mine = plan_.share(bucket, rank_);
  std::byte* const message = slot.reduced + offset_of(bucket, mine);
  transport_->finish(executor_, slot.to_owners);
  launch({executor_, "fusedstep::comm::reduce", mine.count()},
         ReduceArgs{run_of(mine, operands),
                    workers_,
                    local_.first,
                    local_.count,
                    {slot.encoded + offset_of(bucket, mine), bucket_stride_},
                    {slot.received, share_stride_},
                    operands.divisor,
                    offset_or_null(owner_residual_, owned_before_[bucket]),
                    message});

  for (int distance = 1; distance < ranks_; ++distance) {
    const int peer = (rank_ + distance) % ranks_;
    const BlockRange share = plan_.share(bucket, peer);
    if (mine.count() > 0) sends_.push_back({peer, message, plan_.wire_bytes(mine)});
    if (share.count() > 0) {
      receives_.push_back({peer, slot.reduced + offset_of(bucket, share), plan_.wire_bytes(share)});
    }
  }
  start_messages(slot.from_owners);
}

void Pipeline::decode(std::int64_t bucket, const Operands& operands) {
  const Slot slot = slot_of(bucket);
  const BlockRun run = run_of(plan_.bucket(bucket), operands);
  transport_->finish(executor_, slot.from_owners);
  launch({executor_, "fusedstep::comm::decode", run.count}, DecodeArgs{run, slot.reduced});
}

Pipeline::Slot Pipeline::slot_of(std::int64_t bucket) const {
  const auto index = static_cast<int>(bucket % slots_);
  std::byte* const encoded = buffers_.as<std::byte>() + index * slot_bytes_;
  std::byte* const reduced = encoded + local_.count * bucket_stride_;
  return {encoded, reduced + bucket_stride_, reduced, 2 * index, 2 * index + 1};
}

BlockRun Pipeline::run_of(BlockRange range, const Operands& operands) {
  return {codec_.index,
          blocks_.resident() + range.begin,
          places_.resident() + range.begin,
          range.count(),
          places_[range.begin],
          operands.results};
}

std::int64_t Pipeline::offset_of(std::int64_t bucket, BlockRange share) const {
  return plan_.wire_bytes({plan_.bucket(bucket).begin, share.begin});
}

void Pipeline::start_messages(int channel) {
  transport_->start(executor_, channel, sends_, receives_);
  sends_.clear();
  receives_.clear();
}

Tensor Pipeline::worker_residual(int local_worker) const {
  const std::int64_t values = codec_.lossy ? plan_.values(plan_.all()) : 0;
  return {offset_or_null(worker_residuals_, local_worker * values), values};
}

Tensor Pipeline::owner_residual() const {
  return {owner_residual_.as<float>(), owner_residual_.bytes() / sizeof(float)};
}

std::int64_t Pipeline::bytes_sent() const {
  std::int64_t owned = 0;
  for (std::int64_t bucket = 0; bucket < plan_.bucket_count(); ++bucket) {
    owned += plan_.wire_bytes(plan_.share(bucket, rank_));
  }
  return local_.count * (plan_.wire_bytes(plan_.all()) - owned) + (ranks_ - 1) * owned;
}

}  // namespace fusedstep::detail
