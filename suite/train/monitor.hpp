#pragma once

#include <cstdint>

#include <fusedstep/suite/train/curves.hpp>

namespace fusedstep::suite {

/// Shows on standard error how a training goes: a bar on a terminal, and plain lines in a log.
class Monitor {
 public:
  /// The monitor prints the means of each `every` steps, out of `steps`. With 0 it prints nothing.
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
  StepTotals since_last_line_;
};

}  // namespace fusedstep::suite
