#include <algorithm>
#include <cmath>
#include <limits>

#include <fusedstep/reference/codec/blocks.hpp>

namespace fusedstep::reference {
namespace {

template <class Real>
void round_trip_integers(std::span<Real> block, const Dithers& dithers, Real max_code) {
  Real max_abs = 0;
  for (const Real x : block) max_abs = std::max(max_abs, std::fabs(x));
  const bool finite = std::ranges::all_of(block, [](Real x) { return std::isfinite(x); });
  if (!finite || max_abs < 128 * std::numeric_limits<Real>::min()) {
    std::ranges::fill(block, finite ? 0 : std::numeric_limits<Real>::quiet_NaN());
    return;
  }

  const Real scale = max_abs * (1 / max_code);
  const Real inverse = max_code / max_abs;
  for (std::size_t i = 0; i < block.size(); ++i) {
    Real y = block[i] * inverse;
    if (!dithers.empty())
      y = std::clamp(y + static_cast<Real>((dithers[i] - 32767.5) / 65536), -max_code, max_code);
    block[i] = static_cast<Real>(std::lrint(y)) * scale;
  }
}

template <class Real>
void round_trip_int4(std::span<Real> block, const BlockOptions& options) {
  round_trip_integers<Real>(block, options.dithers, 7);
}

template <class Real>
void round_trip_int8(std::span<Real> block, const BlockOptions& options) {
  round_trip_integers<Real>(block, options.dithers, 127);
}

const Registration<CodecTwin> int4_twin("int4", {.block = 128,
                                                 .f32 = round_trip_int4,
                                                 .f64 = round_trip_int4});
const Registration<CodecTwin> int8_twin("int8", {.block = 128,
                                                 .f32 = round_trip_int8,
                                                 .f64 = round_trip_int8});

}  // namespace
}  // namespace fusedstep::reference
