#include <algorithm>
#include <bit>
#include <cfloat>

#include <fusedstep/comm/run/stage_work.hpp>
#include <fusedstep/kernels/core/region.hpp>

namespace fusedstep::detail {
namespace {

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

StageWork::StageWork(const Executor& executor, const ExchangePlan& plan, ResidualStore& residuals,
                     StageClock& clock)
    : executor_(executor),
      plan_(plan),
      routes_(plan.routes()),
      residuals_(residuals),
      clock_(clock),
      tensor_count_(std::ssize(plan.spec().sizes)),
      value_bytes_(plan.layout().value_bytes()),
      headroom_(headroom_for(plan.spec().options)),
      stages_(executor, plan.layout()),
      buffer_(executor, "fusedstep::wire", routes_.buffer_bytes()),
      senders_done_(plan.topology().grouped() ? routes_.senders().count : 1) {}

void StageWork::check_sources(void* const* sources, float limit, std::int64_t* verdict,
                              std::int64_t stamp) {
  const Region region(regions::encode);
  stages_.launch("fusedstep::comm::guard", plan_.layout().all(),
                 RangeCheckArgs{raw_run, {sources, tensor_count_}, limit, verdict, stamp},
                 routes_.workers().count);
  clock_.charge(&StageTimes::encode);
}

void StageWork::check_results(const ResultUse& use, std::int64_t* verdict, std::int64_t stamp) {
  const Region region(regions::encode);
  stages_.launch("fusedstep::comm::guard", plan_.layout().all(),
                 RangeCheckArgs{raw_run, {operands_.results}, FLT_MAX, verdict, stamp, use});
  clock_.charge(&StageTimes::decode);
}

void StageWork::begin(const Operands& operands) {
  operands_ = operands;
  std::ranges::fill(senders_done_, 0);
  owner_done_ = 0;
}

void StageWork::run(Stage stage, const Bucket& bucket) {
  const Region region(regions::encode);
  if (stage == Stage::pool) {
    pool(bucket);
  } else if (stage == Stage::encode && plan_.topology().grouped()) {
    for (int local = 0; local < routes_.senders().count; ++local) encode_group(bucket, local);
  } else if (stage == Stage::encode || stage == Stage::scatter) {
    encode_workers(bucket, stage == Stage::encode ? Area::encoded : Area::reduced);
  } else if (stage == Stage::reduce || stage == Stage::offer) {
    reduce(bucket, stage == Stage::offer);
  } else if (stage == Stage::decode || stage == Stage::sum) {
    decode(bucket, stage == Stage::sum);
  }
}

void StageWork::pool(const Bucket& bucket) {
  if (routes_.workers().count == 0) return;  // It then has no such area.
  bucket.each_run(bucket.all(), [&](PieceRange pieces, Place start) {
    launch("fusedstep::comm::pool", pieces,
           EncodeArgs{raw_run,
                      rules_for(0),
                      {operands_.sources, tensor_count_},
                      nullptr,
                      {},
                      {at(Area::pooled, bucket) + start.value * value_bytes_,
                       routes_.stride(Area::pooled)}},
           routes_.workers().count);
  });
  clock_.charge(&StageTimes::encode);
}

void StageWork::encode_workers(const Bucket& bucket, Area area) {
  const WorkerRange senders = routes_.senders();
  if (senders.count == 0) return;
  bucket.each_run(bucket.all(), [&](PieceRange pieces, Place start) {
    launch("fusedstep::comm::encode", pieces,
           EncodeArgs{{},
                      rules_for(senders.first),
                      {operands_.sources, tensor_count_},
                      nullptr,
                      {within(residuals_.of_sender(0), senders_done_[0] + start.value),
                       residuals_.stride()},
                      {at(area, bucket) + start.wire, routes_.stride(area)}},
           senders.count);
  });
  senders_done_[0] += bucket.extent(bucket.all()).value;
  clock_.charge(&StageTimes::encode);
}

void StageWork::encode_group(const Bucket& bucket, int local) {
  const int sender = routes_.senders().first + local;
  const RankRange slice = routes_.slice(sender);
  const WorkerRange group = plan_.topology().workers_of(sender);
  const WorkerRange mine = routes_.workers();
  const int first = std::max(group.first, mine.first);
  const int end = std::min(group.first + group.count, mine.first + mine.count);
  // A group that starts on this rank has its other workers after all of this rank's.
  const int first_remote = group.first < mine.first ? group.first : mine.first + mine.count;
  std::byte* const summed = at(Area::summed, bucket);

  bucket.each_run(slice, [&](PieceRange pieces, Place start) {
    const std::int64_t in_slice = start.value - bucket.starts[slice.begin].value;
    const Messages workers{
        group.count,
        first - group.first,
        end - first,
        {at(Area::pooled, bucket, first - mine.first) + start.value * value_bytes_,
         routes_.stride(Area::pooled)},
        {at(Area::pooled_in, bucket, routes_.pooled_index(first_remote)) + in_slice * value_bytes_,
         routes_.stride(Area::pooled_in)},
        headroom_};
    launch("fusedstep::comm::sum_group", pieces,
           ReduceArgs{raw_run, rules_for(0), workers, nullptr, summed});
    launch("fusedstep::comm::encode", pieces,
           EncodeArgs{{},
                      rules_for(sender),
                      {},
                      summed,
                      {within(residuals_.of_sender(local), senders_done_[local] + in_slice)},
                      {at(Area::encoded, bucket, local) + start.wire}});
  });
  senders_done_[local] += bucket.extent(slice).value;
  clock_.charge(&StageTimes::encode);
}

void StageWork::reduce(const Bucket& bucket, bool from_sources) {
  bucket.each_run(routes_.summed(), [&](PieceRange pieces, Place start) {
    const EncodeRules rules = rules_for(EncodeRules::owner);
    std::byte* const residual = within(residuals_.of_owner(), owner_done_);
    std::byte* const message = at(Area::reduced, bucket) + start.wire;
    if (from_sources) {
      launch("fusedstep::comm::encode", pieces,
             EncodeArgs{{}, rules, {operands_.sources}, nullptr, {residual}, {message}});
    } else {
      launch("fusedstep::comm::reduce", pieces,
             ReduceArgs{{}, rules, messages_of_senders(bucket, start), residual, message});
    }
  });
  owner_done_ += bucket.extent(routes_.summed()).value;
  clock_.charge(from_sources ? &StageTimes::encode : &StageTimes::reduce);
}

void StageWork::decode(const Bucket& bucket, bool from_senders) {
  bucket.each_run(
      from_senders ? routes_.summed() : bucket.all(), [&](PieceRange pieces, Place start) {
        const Messages messages = from_senders
                                      ? messages_of_senders(bucket, start)
                                      : Messages{.local = {at(Area::reduced, bucket) + start.wire}};
        launch("fusedstep::comm::decode", pieces,
               DecodeArgs{{}, messages, operands_.results, operands_.non_temporal});
      });
  clock_.charge(&StageTimes::decode);
}

template <class Args>
void StageWork::launch(const char* label, PieceRange pieces, Args args, std::int64_t senders) {
  if (plan_.spec().operation == Operation::all_reduce) args.run.present = operands_.results;
  args.run.overflow = operands_.overflow;
  stages_.launch(label, pieces, args, senders);
}

std::byte* StageWork::within(const Tensor& residual, std::int64_t done) const {
  return residual.size() > 0 ? static_cast<std::byte*>(residual.data()) + done * value_bytes_
                             : nullptr;
}

EncodeRules StageWork::rules_for(int first_sender) const {
  const Encoding& encoding = plan_.spec().options.encoding;
  return {encoding.sign_mode,         encoding.rounding, encoding.seed,
          residuals_.counted_calls(), first_sender,      residuals_.skipped_calls()};
}

Messages StageWork::messages_of_senders(const Bucket& bucket, Place start) const {
  const WorkerRange own = routes_.own_senders();
  return {plan_.topology().sender_count(),
          own.first,
          own.count,
          {at(Area::encoded, bucket, own.first - routes_.senders().first) + start.wire,
           routes_.stride(Area::encoded)},
          {at(Area::received, bucket), routes_.stride(Area::received)},
          operands_.divisor / headroom_};
}

}  // namespace fusedstep::detail
