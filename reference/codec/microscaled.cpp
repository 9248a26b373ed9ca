#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include <fusedstep/reference/codec/blocks.hpp>

namespace fusedstep::reference {
namespace {

struct SmallFloat {
  float max_value;
  float min_normal;
  float steps_in_binade;
};

/// Returns the value of `type` that is nearest to `x`, with ties to even. It saturates.
float nearest(float x, const SmallFloat& type) {
  const float size = std::min(std::fabs(x), type.max_value);
  const auto fraction_cleared =
      std::bit_cast<float>(std::bit_cast<std::uint32_t>(size) >> 23 << 23);
  const float binade = std::max(fraction_cleared, type.min_normal);
  const float spacing = binade / type.steps_in_binade;
  return std::copysign(static_cast<float>(std::lrint(size / spacing)) * spacing, x);
}

template <class Real>
void round_trip_scaled(std::span<Real> block, const SmallFloat& type) {
  const auto single = [](Real x) { return static_cast<float>(x); };
  if (!std::ranges::all_of(block, [&](Real x) { return std::isfinite(single(x)); })) {
    std::ranges::fill(block, std::numeric_limits<Real>::quiet_NaN());
    return;
  }
  float max_abs = 0;
  for (const Real x : block) max_abs = std::max(max_abs, std::fabs(single(x)));
  const int exponent =
      max_abs == 0 ? -127 : std::max(std::ilogb(max_abs) - std::ilogb(type.max_value), -127);
  const float scale = std::ldexp(1.0F, exponent);
  for (Real& x : block) x = static_cast<Real>(nearest(single(x) / scale, type) * scale);
}

template <class Real>
void round_trip_fp8(std::span<Real> block, const BlockOptions& /*options*/) {
  round_trip_scaled(block, {.max_value = 448, .min_normal = 1.0F / 64, .steps_in_binade = 8});
}

template <class Real>
void round_trip_mxfp4(std::span<Real> block, const BlockOptions& /*options*/) {
  round_trip_scaled(block, {.max_value = 6, .min_normal = 1, .steps_in_binade = 2});
}

const Registration<CodecTwin> fp8_twin("fp8",
                                       {.block = 32, .f32 = round_trip_fp8, .f64 = round_trip_fp8});
const Registration<CodecTwin> mxfp4_twin("mxfp4", {.block = 32,
                                                   .f32 = round_trip_mxfp4,
                                                   .f64 = round_trip_mxfp4});

}  // namespace
}  // namespace fusedstep::reference
