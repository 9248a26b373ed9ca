#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include <fusedstep/reference/codec/blocks.hpp>

namespace fusedstep::reference {
namespace {

struct SmallFloat {
  float most;
  float least_normal;
  float steps_in_binade;
};

float nearest(float x, const SmallFloat& type) {
  const float size = std::min(std::fabs(x), type.most);
  const auto fraction_cleared =
      std::bit_cast<float>(std::bit_cast<std::uint32_t>(size) >> 23 << 23);
  const float binade = std::max(fraction_cleared, type.least_normal);
  const float spacing = binade / type.steps_in_binade;
  return std::copysign(static_cast<float>(std::lrint(size / spacing)) * spacing, x);
}

template <class Real>
void through_scaled(std::span<Real> block, const SmallFloat& type) {
  const auto single = [](Real x) { return static_cast<float>(x); };
  if (!std::ranges::all_of(block, [&](Real x) { return std::isfinite(single(x)); })) {
    std::ranges::fill(block, std::numeric_limits<Real>::quiet_NaN());
    return;
  }
  float top = 0;
  for (const Real x : block) top = std::max(top, std::fabs(single(x)));
  const int exponent = top == 0 ? -127 : std::max(std::ilogb(top) - std::ilogb(type.most), -127);
  const float scale = std::ldexp(1.0F, exponent);
  for (Real& x : block) x = static_cast<Real>(nearest(single(x) / scale, type) * scale);
}

template <class Real>
void through_fp8(std::span<Real> block, const BlockRules& /*rules*/) {
  through_scaled(block, {448, 1.0F / 64, 8});
}

template <class Real>
void through_mxfp4(std::span<Real> block, const BlockRules& /*rules*/) {
  through_scaled(block, {6, 1, 2});
}

const Enrolled<CodecTwin> fp8_twin("fp8", {32, through_fp8, through_fp8});
const Enrolled<CodecTwin> mxfp4_twin("mxfp4", {32, through_mxfp4, through_mxfp4});

}  // namespace
}  // namespace fusedstep::reference
