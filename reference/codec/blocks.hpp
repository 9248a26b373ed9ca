#pragma once

#include <span>

#include <fusedstep/kernels/codec/encoding.hpp>
#include <fusedstep/reference/core/random.hpp>

// Each of these replaces the values of one block by what they decode to, for float and for double.
namespace fusedstep::reference {

/// What a codec may depend on beside the values.
struct BlockRules {
  SignMode sign_mode = SignMode::means;
  Dithers dithers = {};  ///< One for each value, or none to round to the nearest.
};

template <class Real>
void through_sign(std::span<Real> block, const BlockRules& rules = {});

template <class Real>
void through_int4(std::span<Real> block, const BlockRules& rules = {});
template <class Real>
void through_int8(std::span<Real> block, const BlockRules& rules = {});

template <class Real>
void through_bf16(std::span<Real> block, const BlockRules& rules = {});
template <class Real>
void through_f16(std::span<Real> block, const BlockRules& rules = {});

template <class Real>
void through_fp8(std::span<Real> block, const BlockRules& rules = {});
template <class Real>
void through_mxfp4(std::span<Real> block, const BlockRules& rules = {});

}  // namespace fusedstep::reference
