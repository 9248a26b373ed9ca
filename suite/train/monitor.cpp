#include <fmt/format.h>
#include <unistd.h>

#include <fusedstep/results/files.hpp>
#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/train/monitor.hpp>

namespace fusedstep::suite {

Monitor::Monitor(std::int64_t steps, std::int64_t every)
    : steps_(steps), every_(every), has_bar_(every > 0 && isatty(STDERR_FILENO) != 0) {}

Monitor::~Monitor() { clear_bar(); }

void Monitor::clear_bar() const {
  if (has_bar_) results::print_to_stderr("\r\033[K");
}

void Monitor::add(const StepTotals& step) {
  constexpr std::int64_t width = 10;
  since_last_line_.add(step);
  if (every_ == 0 || (step.last_step % every_ != 0 && step.last_step != steps_)) return;
  const std::string line = fmt::format(
      "step {}/{}  lr {:.2e}  loss {:.4g}  accuracy {:.1f}%  {}", step.last_step, steps_, step.lr,
      since_last_line_.score().loss, 100 * since_last_line_.score().accuracy,
      results::format_seconds(since_last_line_.seconds / since_last_line_.steps));
  const std::string bar(width * step.last_step / steps_, '#');
  clear_bar();
  results::print_to_stderr(has_bar_ ? fmt::format("[{:<{}}] {:.66}", bar, width, line)
                                    : line + '\n');
  since_last_line_ = {};
}

void Monitor::add_test(std::int64_t step, double epochs, const Score& score) const {
  if (every_ == 0) return;
  clear_bar();
  results::print_to_stderr(
      fmt::format("epoch {:.4g} (step {}): test loss {:.4g}, test accuracy {:.2f}%\n", epochs, step,
                  score.loss, 100 * score.accuracy));
}

}  // namespace fusedstep::suite
