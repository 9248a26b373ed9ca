#include <utility>

#include <fusedstep/comm/run/pipeline.hpp>
#include <fusedstep/kernels/core/region.hpp>

namespace fusedstep::detail {

Pipeline::Pipeline(Executor executor, Transport& transport, const ExchangePlan& plan,
                   StageWork& work, StageClock& clock)
    : executor_(std::move(executor)),
      transport_(transport),
      plan_(plan),
      work_(work),
      zero_copy_(executor_, plan, work, clock),
      clock_(clock),
      stage_count_(static_cast<int>(plan.routes().stages().size())),
      lag_(plan.routes().lag()),
      buckets_((stage_count_ - 1) * lag_ + 1, Bucket(transport.size())) {
  transfers_.sends.reserve(plan.most_transfers());
  transfers_.receives.reserve(plan.most_transfers());
  sends_.reserve(plan.most_transfers());
  for (int channel = 0; channel < channel_of(stage_count_ - 1, 0); ++channel) {
    receives_[channel].messages.reserve(plan.most_transfers());
    receives_[channel].locations.reserve(plan.most_transfers());
  }
}

void Pipeline::begin(const Operands& operands) {
  work_.begin(operands);
  turn_ = transferred_bytes_ = hidden_bytes_ = 0;
  mode_ = zero_copy_.begin(operands) ? Mode::zero_copy : Mode::buffered;
  reversed_ = operands.reversed;
  first_released_piece_ = reversed_ ? plan_.layout().all().end : 0;
}

void Pipeline::release_from(std::size_t tensor) {
  first_released_piece_ = plan_.layout().rows()[tensor].first_piece;
}

bool Pipeline::advance(bool waits) { return advance_to(stage_count_, waits); }

void Pipeline::send_first_buckets(CallHeaders* headers) {
  headers_to_attach_ = headers;
  advance_to(1, false);
}

bool Pipeline::receive_first_bucket(bool waits) {
  has_received_ = receive(0, waits);
  return has_received_;
}

bool Pipeline::advance_to(int stage, bool waits) {
  const std::int64_t count = plan_.buckets().count();
  for (; turn_ < count + std::ssize(buckets_) - 1; ++turn_, stage_ = 0) {
    for (; stage_ < stage_count_; ++stage_) {
      const std::int64_t position = turn_ - std::int64_t{stage_} * lag_;
      if (position < 0 || position >= count) continue;
      if (stage_ == stage) return true;
      if (!run_stage(reversed_ ? count - 1 - position : position, waits)) return false;
    }
  }
  return true;
}

bool Pipeline::run_stage(std::int64_t index, bool waits) {
  if (stage_ > 0 && !receive(index, waits)) return false;
  Bucket& bucket = buckets_[index % buckets_.size()];
  plan_.buckets().fill(index, bucket);
  if (bucket.shards.front().begin < first_released_piece_) return false;
  const Stage stage = plan_.routes().stages()[stage_];
  if (mode_ == Mode::buffered) work_.run(stage, bucket);
  if (stage_ > 0) {
    const int channel = channel_of(stage_ - 1, index);
    if (mode_ == Mode::zero_copy) zero_copy_.run(stage, bucket, receives_[channel]);
    if (!receives_[channel].locations.empty()) transport_.release(channel);
  }
  if (stage_ + 1 < stage_count_) send(stage_, bucket);
  if (stage_ == 0 && mode_ == Mode::zero_copy) zero_copy_.read_sources(bucket);
  return true;
}

bool Pipeline::receive(std::int64_t bucket, bool waits) {
  if (std::exchange(has_received_, false)) return true;
  const int channel = channel_of(stage_ - 1, bucket);
  const Region region(regions::wait);
  const bool arrived = waits || poll(channel);
  if (arrived) {
    transport_.finish(executor_, channel);
    in_flight_[channel] = {};
  }
  clock_.charge(&StageTimes::transport);
  return arrived;
}

bool Pipeline::poll(int channel) {
  if (!transport_.ready(channel)) return false;
  const InFlight ended = std::exchange(in_flight_[channel], {});
  if (ended.spans_compute) hidden_bytes_ += ended.bytes;
  return true;
}

void Pipeline::poll_after_compute() {
  const Region region(regions::wait);
  for (int channel = 0; channel < channels; ++channel) {
    if (in_flight_[channel].bytes == 0) continue;
    in_flight_[channel].spans_compute = true;
    poll(channel);
  }
}

int Pipeline::channel_of(int stage, std::int64_t bucket) const {
  return stage * (lag_ + 1) + static_cast<int>(bucket % (lag_ + 1));
}

void Pipeline::send(int stage, const Bucket& bucket) {
  const Region region(regions::wait);
  plan_.routes().list(plan_.routes().stages()[stage], bucket, transfers_);
  const int channel = channel_of(stage, bucket.index);
  const auto in_buffer = [&](const std::vector<Transfer>& transfers,
                             std::vector<Message>& messages) {
    messages.clear();
    for (const Transfer& transfer : transfers) {
      messages.push_back({transfer.peer, work_.buffer() + transfer.offset, transfer.bytes});
      in_flight_[channel].bytes += transfer.bytes;
      transferred_bytes_ += transfer.bytes;
    }
  };
  in_buffer(transfers_.sends, sends_);
  auto& [receives, locations] = receives_[channel];
  in_buffer(transfers_.receives, receives);
  locations.clear();
  if (mode_ == Mode::zero_copy) {
    zero_copy_.redirect(plan_.routes().stages()[stage], transfers_, sends_, receives);
    for (const Message& message : receives) locations.push_back(message.data);
  }
  if (CallHeaders* headers = std::exchange(headers_to_attach_, nullptr))
    headers->attach(sends_, receives);
  transport_.start_with(executor_, channel, sends_, receives,
                        {.path = path_, .locations = locations});
  clock_.charge(&StageTimes::transport);
}

}  // namespace fusedstep::detail
