#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include <fusedstep/kernels/core/buffer.hpp>

namespace fusedstep {
namespace detail {
class VerdictLog;
struct VerdictPage;
}  // namespace detail

/// What became of one step. It waits for the device only when it is read, and stays valid through
/// later steps.
class StepResult {
 public:
  /// Whether the guard found a gradient that is not finite, so that nothing changed.
  bool skipped() const;

 private:
  friend class detail::VerdictLog;
  StepResult(std::shared_ptr<const detail::VerdictPage> page, std::int64_t stamp);

  std::shared_ptr<const detail::VerdictPage> page_;
  std::int64_t stamp_;
};

namespace detail {

/// Gives each step a word of device memory for its verdict. Two pages take turns, and a page is
/// replaced only if a `StepResult` still refers to it when its turn comes again.
class VerdictLog {
 public:
  struct Entry {
    std::int64_t* verdict;
    std::int64_t stamp;
    StepResult result;
  };

  explicit VerdictLog(const Executor& executor);
  Entry next();

 private:
  std::array<std::shared_ptr<const VerdictPage>, 2> pages_;
  std::int64_t stamp_ = 0;
};

}  // namespace detail
}  // namespace fusedstep
