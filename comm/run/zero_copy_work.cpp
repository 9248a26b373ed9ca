#include <algorithm>
#include <cstring>
#include <utility>

#include <fusedstep/comm/run/zero_copy_work.hpp>
#include <fusedstep/kernels/core/region.hpp>
#include <fusedstep/kernels/reduce/sum.hpp>

namespace fusedstep::detail {

ZeroCopyWork::ZeroCopyWork(Executor executor, const ExchangePlan& plan, StageWork& work,
                           StageClock& clock)
    : executor_(std::move(executor)),
      plan_(plan),
      routes_(plan.routes()),
      work_(work),
      clock_(clock),
      type_(plan.spec().options.type),
      value_bytes_(byte_size(type_, 1)),
      is_root_(plan.spec().operation == Operation::broadcast && plan.spec().root == routes_.rank()),
      terms_(plan.topology().sender_count()) {}

bool ZeroCopyWork::begin(const Operands& operands) {
  if (!routes_.splits_at_tensors() || !operands.may_send_tensors) return false;
  operands_ = operands;
  operands_.non_temporal = operands.non_temporal && work_.decoder().path.streaming_stores;
  const ExchangeSpec& spec = plan_.spec();
  const bool has_16_bit_tensors =
      operands.source_types != nullptr || operands.result_types != nullptr;
  if (type_ == DataType::f32 && has_16_bit_tensors) return false;
  // Messages read the tensors outside any kernel, so earlier work on the instance must have ended.
  executor_.fence();
  if (!spec.sums()) return true;  // The other collectives refuse absent tensors.
  for (std::size_t tensor = 0; tensor < spec.sizes.size(); ++tensor) {
    if (spec.sizes[tensor] == 0) continue;
    if (spec.operation == Operation::all_reduce && operands.results[tensor] == nullptr)
      return false;
    for (int local = 0; local < routes_.senders().count; ++local) {
      if (operands.sources[local * spec.sizes.size() + tensor] == nullptr) return false;
    }
  }
  return true;
}

void ZeroCopyWork::redirect(Stage stage, const Transfers& transfers, std::span<Message> sends,
                            std::span<Message> receives) const {
  const bool forwards_results = stage == Stage::forward && !is_root_;
  for (std::size_t i = 0; stage != Stage::reduce && i < sends.size(); ++i) {
    const Transfer& send = transfers.sends[i];
    sends[i].data =
        forwards_results ? result_of(send.part) : source_of(send.part, send.local_sender);
  }
  for (std::size_t i = 0; stage != Stage::encode && i < receives.size(); ++i)
    receives[i].data = result_of(transfers.receives[i].part);
}

void ZeroCopyWork::read_sources(const Bucket& bucket) {
  if (operands_.source_check.overflow_word != nullptr) {
    bucket.each_run(bucket.all(), [&](PieceRange pieces, LayoutOffset /*start*/) {
      work_.check_sources(operands_, operands_.source_check, pieces);
    });
  }
  if (!is_root_ && plan_.spec().operation != Operation::all_gather) return;
  const Region region(regions::encode);
  plan_.buckets().each_part(
      bucket, is_root_ ? bucket.all() : routes_.summed(), [&](const TensorPart& part) {
        copy(source_of(part), result_of(part), part.count, operands_.non_temporal);
      });
  clock_.charge(&StageTimes::encode);
}

void ZeroCopyWork::run(Stage stage, const Bucket& bucket, const Receives& arrived) {
  const Region region(regions::encode);
  if (stage == Stage::reduce || stage == Stage::sum) {
    add_senders(bucket, arrived, stage == Stage::reduce);
  } else {
    // Values that are forwarded are about to be read again.
    copy_lent(arrived, operands_.non_temporal && stage != Stage::forward);
  }
  if (stage == Stage::decode && plan_.spec().sums()) {
    plan_.buckets().each_part(bucket, routes_.summed(), [&](const TensorPart& part) {
      copy(sum_of(bucket, part), result_of(part), part.count, operands_.non_temporal);
    });
  }
  clock_.charge(stage == Stage::reduce ? &StageTimes::reduce : &StageTimes::decode);
}

void ZeroCopyWork::add_senders(const Bucket& bucket, const Receives& arrived,
                               bool keeps_in_buffer) {
  // The receives list all parts of the first remote sender, then all of the second, and so on.
  const WorkerRange own = routes_.senders();
  const auto senders = static_cast<int>(terms_.size());
  const std::size_t parts = arrived.locations.size() / std::max(senders - own.count, 1);
  std::size_t index = 0;
  plan_.buckets().each_part(bucket, routes_.summed(), [&](const TensorPart& part) {
    std::size_t remote = index++;
    for (int sender = 0; sender < senders; ++sender) {
      const int local = sender - own.first;
      terms_[sender] = local >= 0 && local < own.count
                           ? source_of(part, local)
                           : arrived.locations[std::exchange(remote, remote + parts)];
    }
    sum_arrays(
        work_.decoder(),
        work_.label_or(keeps_in_buffer ? "fusedstep::comm::reduce" : "fusedstep::comm::decode"),
        {.type = type_,
         .terms = terms_.data(),
         .term_count = senders,
         .size = part.count,
         .result = keeps_in_buffer ? sum_of(bucket, part) : result_of(part),
         .divisor = operands_.divisor,
         .non_temporal = !keeps_in_buffer && operands_.non_temporal});
  });
}

void ZeroCopyWork::copy_lent(const Receives& arrived, bool non_temporal) const {
  for (std::size_t i = 0; i < arrived.messages.size(); ++i) {
    const Message& message = arrived.messages[i];
    copy(arrived.locations[i], message.data, message.bytes / value_bytes_, non_temporal);
  }
}

void ZeroCopyWork::copy(const void* from, void* to, std::int64_t count, bool non_temporal) const {
  if (from == to) return;
  // The C library can copy through the caches without first reading the lines that it overwrites.
  // It also keeps the bits of a 16-bit NaN, which the kernel would widen and round.
  if (is_16_bit(type_) || (!non_temporal && executor_.concurrency() == 1)) {
    std::memcpy(to, from, count * value_bytes_);
    return;
  }
  sum_arrays(work_.decoder(), work_.label_or("fusedstep::comm::decode"),
             {.type = type_,
              .terms = &from,
              .term_count = 1,
              .size = count,
              .result = to,
              .non_temporal = non_temporal});
}

std::byte* ZeroCopyWork::source_of(const TensorPart& part, int local_sender) const {
  void* const tensor = operands_.sources[local_sender * plan_.spec().sizes.size() + part.tensor];
  return static_cast<std::byte*>(tensor) + part.first * value_bytes_;
}

std::byte* ZeroCopyWork::result_of(const TensorPart& part) const {
  return static_cast<std::byte*>(operands_.results[part.tensor]) + part.first * value_bytes_;
}

std::byte* ZeroCopyWork::sum_of(const Bucket& bucket, const TensorPart& part) const {
  return work_.buffer() + routes_.offset(Area::reduced, bucket) +
         bucket.starts[routes_.rank()].wire + part.wire;
}

}  // namespace fusedstep::detail
