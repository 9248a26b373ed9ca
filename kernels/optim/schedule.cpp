#include <numbers>

#include <fusedstep/kernels/optim/schedule.hpp>

namespace fusedstep {

double Schedule::at(std::int64_t step) const {
  const auto fraction = [](std::int64_t part, std::int64_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  };
  if (step < warmup_steps) return lr * fraction(step + 1, warmup_steps);
  if (cosine_end <= 0) return lr;
  if (step >= cosine_end) return 0;
  // The decay (1 + cos 2x) / 2 is the square of cos x. That is summed from its Taylor series, since
  // the `cos` of C libraries differ in their last bits.
  const double x = std::numbers::pi / 2 * fraction(step - warmup_steps, cosine_end - warmup_steps);
  double cosine = 1;
  for (int n = 24; n > 0; n -= 2) cosine = 1 - cosine * (x * x) / (n * (n - 1));
  return lr * (cosine * cosine);
}

}  // namespace fusedstep
