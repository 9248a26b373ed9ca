#pragma once

#include <span>

#include <fusedstep/kernels/codec/encoding.hpp>
#include <fusedstep/reference/core/random.hpp>
#include <fusedstep/reference/twins.hpp>

namespace fusedstep::reference {

/// What a codec may depend on beside the values.
struct BlockRules {
  SignMode sign_mode = SignMode::means;
  Dithers dithers = {};  ///< One for each value, or none to round to the nearest.
};

/// Replaces the values of one block by what they decode to.
template <class Real>
using Through = void (*)(std::span<Real> block, const BlockRules& rules);

struct CodecTwin {
  std::int64_t block;  ///< Its usual length.
  Through<float> singles;
  Through<double> doubles;
};

}  // namespace fusedstep::reference
