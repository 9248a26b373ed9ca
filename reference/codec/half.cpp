#include <cmath>

#include <fusedstep/reference/codec/blocks.hpp>
#include <fusedstep/reference/core/half.hpp>

namespace fusedstep::reference {
namespace {

template <class Real, class Round>
void round_or_nan(std::span<Real> block, Round round) {
  for (Real& x : block) {
    const float rounded = round(static_cast<float>(x));
    x = static_cast<Real>(std::isfinite(rounded) ? rounded : NAN);
  }
}

template <class Real>
void round_trip_bf16(std::span<Real> block, const BlockOptions& /*options*/) {
  round_or_nan(block, [](float x) { return from_bf16(to_bf16(x)); });
}

template <class Real>
void round_trip_f16(std::span<Real> block, const BlockOptions& /*options*/) {
  round_or_nan(block, [](float x) { return from_f16(to_f16(x)); });
}

const Registration<CodecTwin> bf16_twin("bf16", {.block = 1024,
                                                 .f32 = round_trip_bf16,
                                                 .f64 = round_trip_bf16});
const Registration<CodecTwin> f16_twin(
    "f16", {.block = 1024, .f32 = round_trip_f16, .f64 = round_trip_f16, .has_f16_range = true});

}  // namespace
}  // namespace fusedstep::reference
