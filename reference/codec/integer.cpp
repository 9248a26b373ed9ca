#include <algorithm>
#include <cmath>
#include <limits>

#include <fusedstep/reference/codec/blocks.hpp>

namespace fusedstep::reference {
namespace {

template <class Real>
void through_steps(std::span<Real> block, const Dithers& dithers, Real steps) {
  Real top = 0;
  for (const Real x : block) top = std::max(top, std::fabs(x));
  const bool finite = std::ranges::all_of(block, [](Real x) { return std::isfinite(x); });
  if (!finite || top < 128 * std::numeric_limits<Real>::min()) {
    std::ranges::fill(block, finite ? 0 : std::numeric_limits<Real>::quiet_NaN());
    return;
  }

  const Real scale = top * (1 / steps);
  const Real inverse = steps / top;
  for (std::size_t i = 0; i < block.size(); ++i) {
    Real y = block[i] * inverse;
    if (!dithers.empty())
      y = std::clamp(y + static_cast<Real>((dithers[i] - 32767.5) / 65536), -steps, steps);
    block[i] = static_cast<Real>(std::lrint(y)) * scale;
  }
}

template <class Real>
void through_int4(std::span<Real> block, const BlockRules& rules) {
  through_steps<Real>(block, rules.dithers, 7);
}

template <class Real>
void through_int8(std::span<Real> block, const BlockRules& rules) {
  through_steps<Real>(block, rules.dithers, 127);
}

const Enrolled<CodecTwin> int4_twin("int4", {128, through_int4, through_int4});
const Enrolled<CodecTwin> int8_twin("int8", {128, through_int8, through_int8});

}  // namespace
}  // namespace fusedstep::reference
