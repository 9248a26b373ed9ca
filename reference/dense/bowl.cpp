#include <cmath>

#include <fusedstep/reference/core/random.hpp>
#include <fusedstep/reference/dense/bowl.hpp>

namespace fusedstep::reference {
namespace {

Values drawn(const BowlPart& part, std::uint64_t purpose, std::int64_t step) {
  Values values;
  for (const std::uint16_t d :
       dithers(part.seed, part.tensor, step, part.offset, std::ssize(part.weights), purpose))
    values.push_back((static_cast<float>(d) - 32767.5F) / 1048576);
  return values;
}

}  // namespace

Values BowlPart::targets() const { return drawn(*this, 5, 0); }

Values BowlPart::gradient(std::int64_t step, std::int64_t worker, float samples,
                          float scale) const {
  const Values target = targets();
  Values sums = drawn(*this, 6 + 256 * worker, step);
  for (std::size_t i = 0; i < sums.size(); ++i)
    sums[i] = ((weights[i] - target[i]) * samples + sums[i] * std::sqrt(samples)) * scale;
  return sums;
}

}  // namespace fusedstep::reference
