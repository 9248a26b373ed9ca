#include <cmath>
#include <utility>

#include <fusedstep/comm/run/guard.hpp>
#include <fusedstep/kernels/core/region.hpp>

namespace fusedstep::detail {
namespace {

/// Returns the largest source value that the guard lets through. No sum of values up to 2^100 can
/// overflow fp32, over the workers and over a block. Where every source is rounded to f16 as it
/// stands, the limit is f16's, so that an overflow is found before any result is overwritten.
float largest_sent(const AllReduceOptions& options) {
  const bool sent_as_f16 = find_codec(options.codec).has_short_range && options.groups.empty() &&
                           options.encoding.exact_below == 0;
  return sent_as_f16 ? std::nextafter(65520.0F, 0.0F) : 0x1p100F;
}

/// Returns a bound below which sources overflow f16 in no stage. It holds as long as the residuals
/// are rounding errors, which in f16 are at most 16 each. A sum has a term for each worker, whereas
/// a mean is no larger than its largest source, since each source has at least one sample.
float largest_safe_in_f16(const ExchangePlan& plan) {
  constexpr double with_room_for_rounding = 65000;
  const AllReduceOptions& options = plan.spec().options;
  const double residuals = 16 * (headroom_for(options) * plan.topology().sender_count() + 1);
  const int terms = options.reduction == Reduction::mean ? 1 : options.workers;
  return static_cast<float>((with_room_for_rounding - residuals) / terms);
}

}  // namespace

Guard::Guard(const Executor& executor, Transport& transport, const ExchangePlan& plan,
             StageWork& work, ResidualStore& residuals, StageClock& clock)
    : executor_(executor),
      transport_(transport),
      work_(work),
      residuals_(residuals),
      clock_(clock),
      has_short_range_(find_codec(plan.spec().options.codec).has_short_range),
      has_f16_type_(plan.spec().options.type == DataType::f16),
      has_safe_range_(has_short_range_ || !find_codec(plan.spec().options.codec).lossy),
      results_differ_(plan.spec().operation == Operation::reduce_scatter),
      largest_sent_(largest_sent(plan.spec().options)),
      largest_safe_(largest_safe_in_f16(plan)),
      flags_(executor, "fusedstep::overflow_flags", transport.size() * sizeof(std::int64_t)),
      log_(executor) {
  list_all_to_all(transport, flags_.as<std::byte>(), sizeof(std::int64_t), sends_, receives_);
  if (has_short_range_ || has_f16_type_) residuals.reserve_backup();
}

Range Guard::assumed_range(bool has_f16_results) const {
  if (has_f16_results && !has_f16_type_) return Range::doubtful_here;
  return has_short_range_ || has_f16_type_ ? Range::doubtful : Range::safe;
}

Range Guard::read_range(const Operands& operands, bool has_f16_results) {
  const Range assumed = assumed_range(has_f16_results);
  // Small sources prove a call safe only if every rank tests its own, so only if the options alone
  // raise the doubt.
  const bool may_be_safe = assumed == Range::doubtful && has_safe_range_ && largest_safe_ > 0 &&
                           residuals_.are_rounding_errors();
  if (may_be_safe && !has_source_beyond(operands, largest_safe_)) return Range::safe;
  return has_source_beyond(operands, largest_sent_) ? Range::overflow : assumed;
}

bool Guard::has_source_beyond(const Operands& operands, float limit) {
  work_.check_sources(operands,
                      {.limit = limit, .overflow_word = own_flag(), .stamp = --host_stamp_});
  std::int64_t found = 0;
  executor_.download(&found, own_flag(), sizeof(found));
  return found == host_stamp_;
}

ExchangeResult Guard::open_flag() {
  StepLog::Entry entry = log_.next(false);
  stamp_ = entry.stamp;
  joined_ = &entry.record->overflow_word;
  if (entry.is_captured) {
    clear_stamps(executor_, joined_, 1);
    clear_stamps(executor_, flags_.as<std::int64_t>(), transport_.size());
  }
  return {std::move(entry.result), {joined_, stamp_}};
}

void Guard::start_vote_on_sources() {
  vote_travels_ = true;
  transport_.start(executor_, channel, sends_, receives_);
}

void Guard::start_vote_on_results(const ResultTransform& use, Range range) {
  work_.check_results(use, own_flag(), stamp_);
  vote_travels_ = results_differ_ || range == Range::doubtful_here;
  if (vote_travels_) transport_.start(executor_, channel, sends_, receives_);
}

bool Guard::end_vote(bool waits) {
  const Region region(regions::wait);
  if (vote_travels_) {
    if (!waits && !transport_.ready(channel)) return false;
    transport_.finish(executor_, channel);
  }
  launch({executor_, "fusedstep::comm::vote", 1},
         JoinFlagsArgs{flags_.as<std::int64_t>(), transport_.size(), stamp_, joined_,
                       residuals_.skipped_calls()});
  clock_.charge(&StageTimes::transport);
  return true;
}

}  // namespace fusedstep::detail
