#include <cmath>

#include <fusedstep/reference/codec/blocks.hpp>
#include <fusedstep/reference/core/half.hpp>

namespace fusedstep::reference {
namespace {

template <class Real, class Round>
void round_or_mark(std::span<Real> block, Round round) {
  for (Real& x : block) {
    const float rounded = round(static_cast<float>(x));
    x = static_cast<Real>(std::isfinite(rounded) ? rounded : NAN);
  }
}

template <class Real>
void through_bf16(std::span<Real> block, const BlockRules& /*rules*/) {
  round_or_mark(block, [](float x) { return from_bf16(to_bf16(x)); });
}

template <class Real>
void through_f16(std::span<Real> block, const BlockRules& /*rules*/) {
  round_or_mark(block, [](float x) { return from_f16(to_f16(x)); });
}

const Enrolled<CodecTwin> bf16_twin("bf16", {1024, through_bf16, through_bf16});
const Enrolled<CodecTwin> f16_twin("f16", {1024, through_f16, through_f16});

}  // namespace
}  // namespace fusedstep::reference
