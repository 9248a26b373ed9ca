#include <stdexcept>
#include <utility>

#include <fusedstep/kernels/optim/step_result.hpp>

namespace fusedstep {

struct detail::StepPage {
  static constexpr std::int64_t length = 1024;

  explicit StepPage(const Executor& owner)
      : executor(owner), records(owner, "fusedstep::records", length * sizeof(StepRecord)) {}

  StepRecord* at(std::int64_t stamp) const { return records.as<StepRecord>() + stamp % length; }

  Executor executor;
  Buffer records;
};

StepResult::StepResult(std::shared_ptr<const detail::StepPage> page, std::int64_t stamp,
                       bool guarded)
    : page_(std::move(page)), stamp_(stamp), guarded_(guarded) {}

detail::StepRecord StepResult::read() const {
  detail::StepRecord record{};
  page_->executor.download(&record, page_->at(stamp_), sizeof(record));
  return record;
}

bool StepResult::skipped() const { return read().overflow_word == stamp_; }

double StepResult::grad_norm() const {
  if (!guarded_) {
    throw std::logic_error(
        "this step took no gradient norm; set guard or clip_norm in StepOptions");
  }
  return read().grad_norm;
}

double StepResult::grad_scale() const { return read().grad_scale; }

detail::StepLog::StepLog(const Executor& executor)
    : pages_{std::make_shared<StepPage>(executor), std::make_shared<StepPage>(executor)} {}

detail::StepLog::Entry detail::StepLog::next(bool guarded) {
  ++stamp_;
  auto& page = pages_[stamp_ / StepPage::length % 2];
  if (stamp_ % StepPage::length == 0 && page.use_count() > 1) {
    page = std::make_shared<StepPage>(page->executor);
  }
  return {page->at(stamp_), stamp_, StepResult(page, stamp_, guarded)};
}

}  // namespace fusedstep
