#include <utility>

#include <fusedstep/comm/run/guard.hpp>
#include <fusedstep/kernels/core/region.hpp>

namespace fusedstep::detail {

Guard::Guard(const Executor& executor, Transport& transport, StageWork& work,
             ResidualStore& residuals, StageClock& clock)
    : executor_(executor),
      transport_(transport),
      work_(work),
      residuals_(residuals),
      clock_(clock),
      verdicts_(executor, "fusedstep::verdict", transport.size() * sizeof(std::int64_t)),
      log_(executor) {
  list_all_to_all(transport, verdicts_.as<std::byte>(), sizeof(std::int64_t), sends_, receives_);
}

bool Guard::finds_overflow(void* const* sources) {
  work_.check_range(sources, own_verdict(), ++stamp_);
  std::int64_t found = 0;
  executor_.download(&found, own_verdict(), sizeof(found));
  return found == stamp_;
}

ExchangeResult Guard::start_vote(void* const* sources) {
  StepLog::Entry entry = log_.next(false);
  stamp_ = entry.stamp;
  joined_ = &entry.record->verdict;
  work_.check_range(sources, own_verdict(), stamp_);
  transport_.start(executor_, channel, sends_, receives_);
  return {std::move(entry.result), {joined_, stamp_}};
}

bool Guard::end_vote(bool waits) {
  const Region region(regions::wait);
  if (!waits && !transport_.ready(channel)) return false;
  transport_.finish(executor_, channel);
  launch({executor_, "fusedstep::comm::vote", 1},
         JoinVerdictsArgs{verdicts_.as<std::int64_t>(), transport_.size(), stamp_, joined_,
                          residuals_.skipped_calls()});
  clock_.charge(&StageTimes::transport);
  return true;
}

}  // namespace fusedstep::detail
