#include <algorithm>
#include <stdexcept>
#include <utility>

#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/fill_zero.hpp>
#include <fusedstep/kernels/optim/step_result.hpp>

namespace fusedstep {

struct detail::StepPage {
  static constexpr std::int64_t length = 1024;

  explicit StepPage(const Executor& owner, std::int64_t count = length)
      : executor(owner),
        records(owner, "fusedstep::records", count * std::int64_t{sizeof(StepRecord)}),
        mask(count - 1) {}

  StepRecord* at(std::int64_t stamp) const { return records.as<StepRecord>() + (stamp & mask); }

  Executor executor;
  Buffer records;
  std::int64_t mask;  ///< The number of records, which is a power of two, less 1.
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
    : pages_{std::make_shared<StepPage>(executor), std::make_shared<StepPage>(executor)},
      page_end_(stamp_ + StepPage::length) {}

detail::StepLog::Entry detail::StepLog::next(bool guarded) {
  const Executor& executor = pages_.front()->executor;
  const bool is_captured = is_capturing(executor);
  ++stamp_;
  if (is_captured) {
    captured_.push_back(std::make_shared<StepPage>(executor, 1));
  } else if (stamp_ >= page_end_) {
    turn_page();
  }
  const auto& page = is_captured ? captured_.back() : pages_.front();
  return {page->at(stamp_), stamp_, StepResult(page, stamp_, guarded), is_captured};
}

void detail::StepLog::turn_page() {
  const auto is_free = [](const auto& page) { return page.use_count() == 1; };
  if (std::ranges::none_of(pages_, is_free))
    pages_.push_back(std::make_shared<StepPage>(pages_.front()->executor));
  pages_.front().swap(*std::ranges::find_if(pages_, is_free));
  page_end_ = stamp_ + StepPage::length;
}

void detail::clear_stamps(const Executor& executor, std::int64_t* words, std::int64_t count) {
  fill_zero(executor, reinterpret_cast<std::uint32_t*>(words), 2 * count);
}

}  // namespace fusedstep
