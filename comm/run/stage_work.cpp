#include <algorithm>
#include <bit>
#include <cfloat>

#include <fusedstep/comm/run/stage_work.hpp>
#include <fusedstep/kernels/core/region.hpp>

namespace fusedstep::detail {
namespace {

/// Has a kernel treat every tensor as uncompressed, whatever its codec.
constexpr PieceRun raw_run = [] {
  PieceRun run{};
  run.raw = true;
  return run;
}();

}  // namespace

double headroom_for(const AllReduceOptions& options) {
  if (options.groups.empty() || !find_codec(options.codec).has_short_range) return 1;
  return std::bit_ceil(static_cast<unsigned>(std::ranges::max(options.groups)));
}

StageWork::StageWork(const Executor& executor, const ExchangePlan& plan,
                     const std::vector<TunedKernel>& kernels, ResidualStore& residuals,
                     StageClock& clock)
    : executor_(executor),
      plan_(plan),
      routes_(plan.routes()),
      residuals_(residuals),
      clock_(clock),
      tensor_count_(std::ssize(plan.spec().sizes)),
      value_bytes_(plan.layout().value_bytes()),
      headroom_(headroom_for(plan.spec().options)),
      stages_(plan.layout(), kernels),
      buffer_(executor, "fusedstep::wire", routes_.buffer_bytes()),
      sender_cursors_(plan.topology().grouped() ? routes_.senders().count : 1) {}

void StageWork::check_sources(const Operands& operands, const RangeCheck& check,
                              std::optional<PieceRange> pieces) {
  const Region region(regions::encode);
  stages_.launch("fusedstep::comm::guard", pieces.value_or(plan_.layout().all()),
                 RangeCheckArgs{.run = raw_run,
                                .tensors = {operands.sources, tensor_count_},
                                .check = check,
                                .types = operands.source_types},
                 routes_.workers().count);
  clock_.charge(&StageTimes::encode);
}

void StageWork::check_results(const ResultTransform& use, std::int64_t* flag, std::int64_t stamp) {
  const Region region(regions::encode);
  stages_.launch("fusedstep::comm::guard", plan_.layout().all(),
                 RangeCheckArgs{.run = raw_run,
                                .tensors = {operands_.results},
                                .check = {FLT_MAX, flag, stamp},
                                .use = use,
                                .types = operands_.result_types});
  clock_.charge(&StageTimes::decode);
}

void StageWork::begin(const Operands& operands) {
  operands_ = operands;
  operands_.non_temporal = operands.non_temporal && stages_.streams_results();
  std::ranges::fill(sender_cursors_, 0);
  owner_cursor_ = 0;
  if (!operands.reversed) return;
  for (int local = 0; local < routes_.senders().count && local < std::ssize(sender_cursors_);
       ++local)
    sender_cursors_[local] = residuals_.of_sender(local).size();
  owner_cursor_ = residuals_.of_owner().size();
}

void StageWork::run(Stage stage, const Bucket& bucket) {
  const Region region(regions::encode);
  if (stage == Stage::gather_group) {
    gather_group(bucket);
  } else if (stage == Stage::encode && plan_.topology().grouped()) {
    for (int local = 0; local < routes_.senders().count; ++local) encode_group(bucket, local);
  } else if (stage == Stage::encode || stage == Stage::scatter) {
    encode_workers(bucket, stage == Stage::encode ? Area::encoded : Area::reduced);
  } else if (stage == Stage::reduce || stage == Stage::encode_owned) {
    reduce(bucket, stage == Stage::encode_owned);
  } else if (stage == Stage::decode || stage == Stage::sum) {
    decode(bucket, stage == Stage::sum);
  }
}

void StageWork::gather_group(const Bucket& bucket) {
  if (routes_.workers().count == 0) return;  // This rank then has no area to copy to.
  bucket.each_run(bucket.all(), [&](PieceRange pieces, LayoutOffset start) {
    const EncodeArgs copy{.run = raw_run,
                          .options = encode_options(0),
                          .tensors = {operands_.sources, tensor_count_},
                          .flat = nullptr,
                          .residuals = {},
                          .messages = {at(Area::group_local, bucket) + start.value * value_bytes_,
                                       routes_.stride(Area::group_local)},
                          .check = operands_.source_check,
                          .types = operands_.source_types};
    launch("fusedstep::comm::pool", pieces, copy, routes_.workers().count);
  });
  clock_.charge(&StageTimes::encode);
}

void StageWork::encode_workers(const Bucket& bucket, Area area) {
  const WorkerRange senders = routes_.senders();
  if (senders.count == 0) return;
  const std::int64_t position = take(sender_cursors_[0], bucket.extent(bucket.all()).value);
  bucket.each_run(bucket.all(), [&](PieceRange pieces, LayoutOffset start) {
    const EncodeArgs encode{
        .run = {},
        .options = encode_options(senders.first),
        .tensors = {operands_.sources, tensor_count_},
        .flat = nullptr,
        .residuals = {address_in(residuals_.of_sender(0), position + start.value),
                      residuals_.stride()},
        .messages = {at(area, bucket) + start.wire, routes_.stride(area)},
        .check = operands_.source_check,
        .types = operands_.source_types};
    launch("fusedstep::comm::encode", pieces, encode, senders.count);
  });
  clock_.charge(&StageTimes::encode);
}

void StageWork::encode_group(const Bucket& bucket, int local) {
  // A group's workers may live on several ranks, each of which sums one slice of the bucket.
  const int sender = routes_.senders().first + local;
  const RankRange served_owners = routes_.served_owners(sender);
  const WorkerRange group = plan_.topology().workers_of(sender);
  const WorkerRange mine = routes_.workers();
  // The group's workers from `first` to `end` live on this rank.
  const int first = std::max(group.first, mine.first);
  const int end = std::min(group.first + group.count, mine.first + mine.count);
  // A group that starts on this rank has its other workers after all of this rank's.
  const int first_remote = group.first < mine.first ? group.first : mine.first + mine.count;
  std::byte* const summed = at(Area::summed, bucket);
  const std::int64_t position = take(sender_cursors_[local], bucket.extent(served_owners).value);

  bucket.each_run(served_owners, [&](PieceRange pieces, LayoutOffset start) {
    const std::int64_t in_slice = start.value - bucket.starts[served_owners.begin].value;
    const Messages workers{
        .count = group.count,
        .first_local = first - group.first,
        .local_count = end - first,
        .local = {at(Area::group_local, bucket, first - mine.first) + start.value * value_bytes_,
                  routes_.stride(Area::group_local)},
        .remote = {at(Area::group_remote, bucket, routes_.group_remote_index(first_remote)) +
                       in_slice * value_bytes_,
                   routes_.stride(Area::group_remote)},
        .divisor = headroom_};
    const ReduceArgs sum{.run = raw_run,
                         .options = encode_options(0),
                         .messages = workers,
                         .residual = nullptr,
                         .message = summed};
    launch("fusedstep::comm::sum_group", pieces, sum);
    const EncodeArgs encode{
        .run = {},
        .options = encode_options(sender),
        .tensors = {},
        .flat = summed,
        .residuals = {address_in(residuals_.of_sender(local), position + in_slice)},
        .messages = {at(Area::encoded, bucket, local) + start.wire}};
    launch("fusedstep::comm::encode", pieces, encode);
  });
  clock_.charge(&StageTimes::encode);
}

void StageWork::reduce(const Bucket& bucket, bool from_sources) {
  const std::int64_t position = take(owner_cursor_, bucket.extent(routes_.summed()).value);
  bucket.each_run(routes_.summed(), [&](PieceRange pieces, LayoutOffset start) {
    const EncodeOptions options = encode_options(EncodeOptions::owner);
    std::byte* const residual = address_in(residuals_.of_owner(), position);
    std::byte* const message = at(Area::reduced, bucket) + start.wire;
    if (from_sources) {
      launch("fusedstep::comm::encode", pieces,
             EncodeArgs{.run = {},
                        .options = options,
                        .tensors = {operands_.sources},
                        .flat = nullptr,
                        .residuals = {residual},
                        .messages = {message},
                        .types = operands_.source_types});
    } else {
      launch("fusedstep::comm::reduce", pieces,
             ReduceArgs{.run = {},
                        .options = options,
                        .messages = messages_of_senders(bucket, start),
                        .residual = residual,
                        .message = message});
    }
  });
  clock_.charge(from_sources ? &StageTimes::encode : &StageTimes::reduce);
}

void StageWork::decode(const Bucket& bucket, bool from_senders) {
  const RankRange owners = from_senders ? routes_.summed() : bucket.all();
  bucket.each_run(owners, [&](PieceRange pieces, LayoutOffset start) {
    const Messages messages = from_senders
                                  ? messages_of_senders(bucket, start)
                                  : Messages{.local = {at(Area::reduced, bucket) + start.wire}};
    launch("fusedstep::comm::decode", pieces,
           DecodeArgs{.run = {},
                      .messages = messages,
                      .results = operands_.results,
                      .non_temporal = operands_.non_temporal,
                      .types = operands_.result_types});
  });
  clock_.charge(&StageTimes::decode);
}

template <class Args>
void StageWork::launch(const char* label, PieceRange pieces, Args args, std::int64_t senders) {
  if (plan_.spec().operation == Operation::all_reduce) args.run.present = operands_.results;
  args.run.overflow = operands_.overflow;
  stages_.launch(label_or(label), pieces, args, senders);
}

std::int64_t StageWork::take(std::int64_t& cursor, std::int64_t count) const {
  cursor += operands_.reversed ? -count : count;
  return operands_.reversed ? cursor : cursor - count;
}

std::byte* StageWork::address_in(const Tensor& residual, std::int64_t position) const {
  return residual.size() > 0 ? static_cast<std::byte*>(residual.data()) + position * value_bytes_
                             : nullptr;
}

EncodeOptions StageWork::encode_options(int first_sender) const {
  const Encoding& encoding = plan_.spec().options.encoding;
  return {.sign_mode = encoding.sign_mode,
          .rounding = encoding.rounding,
          .seed = encoding.seed,
          .step = residuals_.counted_calls(),
          .first_sender = first_sender,
          .skipped_calls = residuals_.skipped_calls()};
}

Messages StageWork::messages_of_senders(const Bucket& bucket, LayoutOffset start) const {
  const WorkerRange own = routes_.own_senders();
  return {.count = plan_.topology().sender_count(),
          .first_local = own.first,
          .local_count = own.count,
          .local = {at(Area::encoded, bucket, own.first - routes_.senders().first) + start.wire,
                    routes_.stride(Area::encoded)},
          .remote = {at(Area::received, bucket), routes_.stride(Area::received)},
          .divisor = operands_.divisor / headroom_};
}

}  // namespace fusedstep::detail
