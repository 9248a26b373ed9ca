#pragma once

#include <span>

#include <fusedstep/kernels/codec/encoding.hpp>
#include <fusedstep/reference/core/random.hpp>
#include <fusedstep/reference/twins.hpp>

namespace fusedstep::reference {

/// Holds what the encoding of a block may depend on, apart from its values.
struct BlockOptions {
  SignMode sign_mode = SignMode::means;
  /// The random bits of each value for stochastic rounding. Without any, values round to the
  /// nearest.
  Dithers dithers = {};
};

/// A function that replaces the values of one block by what they decode to after they are encoded.
template <class Real>
using RoundTrip = void (*)(std::span<Real> block, const BlockOptions& options);

/// The reference implementation of one codec.
struct CodecTwin {
  /// The default number of values in a block.
  std::int64_t block;
  RoundTrip<float> f32;
  RoundTrip<double> f64;
  /// Whether the codec overflows from 65,520 on, so that groups need headroom and the guard checks
  /// sums.
  bool has_f16_range = false;
};

}  // namespace fusedstep::reference
