#pragma once

#include <cstdint>

#include <fusedstep/suite/train/curves.hpp>

namespace fusedstep::suite {

/// Shows on standard error how a training goes: a bar on a terminal, and plain lines in a log.
class Monitor {
 public:
  /// It speaks after `every` steps, of which it gives the means, or with 0 never.
  Monitor(std::int64_t steps, std::int64_t every);
  ~Monitor();
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;

  void add(const StepTotals& step);
  void add_test(std::int64_t step, double epochs, const Score& score) const;

 private:
  void clear_bar() const;

  std::int64_t steps_, every_;
  bool has_bar_;
  StepTotals unseen_;
};

}  // namespace fusedstep::suite
