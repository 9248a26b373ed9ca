#pragma once

#include <fusedstep/kernels/codec/exact.hpp>
#include <fusedstep/kernels/codec/half.hpp>
#include <fusedstep/kernels/codec/integer.hpp>
#include <fusedstep/kernels/codec/microscaled.hpp>
#include <fusedstep/kernels/codec/sign.hpp>
#include <fusedstep/kernels/core/type_list.hpp>

namespace fusedstep::detail {

/// The table of all codecs. `BlockCodec` says what a row provides. `exact` must be the first.
using Codecs = TypeList<ExactCodec, SignCodec, Int4Codec, Int8Codec, Bf16Codec, F16Codec, Fp8Codec,
                        Mxfp4Codec>;

}  // namespace fusedstep::detail
