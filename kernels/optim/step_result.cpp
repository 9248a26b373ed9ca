#include <utility>

#include <fusedstep/kernels/optim/step_result.hpp>

namespace fusedstep {

struct detail::VerdictPage {
  static constexpr std::int64_t length = 1024;

  explicit VerdictPage(const Executor& owner)
      : executor(owner), verdicts(owner, "fusedstep::verdicts", length * sizeof(std::int64_t)) {}

  std::int64_t* at(std::int64_t stamp) const {
    return verdicts.as<std::int64_t>() + stamp % length;
  }

  Executor executor;
  Buffer verdicts;
};

StepResult::StepResult(std::shared_ptr<const detail::VerdictPage> page, std::int64_t stamp)
    : page_(std::move(page)), stamp_(stamp) {}

bool StepResult::skipped() const {
  std::int64_t verdict = 0;
  page_->executor.download(&verdict, page_->at(stamp_), sizeof(verdict));
  return verdict == stamp_;
}

detail::VerdictLog::VerdictLog(const Executor& executor)
    : pages_{std::make_shared<VerdictPage>(executor), std::make_shared<VerdictPage>(executor)} {}

detail::VerdictLog::Entry detail::VerdictLog::next() {
  ++stamp_;
  auto& page = pages_[stamp_ / VerdictPage::length % 2];
  if (stamp_ % VerdictPage::length == 0 && page.use_count() > 1) {
    page = std::make_shared<VerdictPage>(page->executor);
  }
  return {page->at(stamp_), stamp_, StepResult(page, stamp_)};
}

}  // namespace fusedstep
