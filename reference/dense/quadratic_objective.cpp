#include <cmath>

#include <fusedstep/reference/core/random.hpp>
#include <fusedstep/reference/dense/quadratic_objective.hpp>

namespace fusedstep::reference {
namespace {

/// Returns a value for each weight, which is uniform between -1/32 and 1/32.
Values uniform_values(const QuadraticObjective& slice, std::uint64_t stream, std::int64_t step) {
  Values values;
  for (const std::uint16_t d :
       dithers(slice.seed, slice.tensor, step, slice.offset, std::ssize(slice.weights), stream))
    values.push_back((static_cast<float>(d) - 32767.5F) / 1048576);
  return values;
}

}  // namespace

Values QuadraticObjective::targets() const { return uniform_values(*this, 5, 0); }

Values QuadraticObjective::gradient(std::int64_t step, std::int64_t worker, float samples,
                                    float loss_scale) const {
  const Values target = targets();
  const Values noise = uniform_values(*this, 6 + 256 * worker, step);
  Values sums(weights.size());
  for (std::size_t i = 0; i < sums.size(); ++i)
    sums[i] = ((weights[i] - target[i]) * samples + noise[i] * std::sqrt(samples)) * loss_scale;
  return sums;
}

}  // namespace fusedstep::reference
