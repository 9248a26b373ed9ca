#pragma once

#include <fusedstep/kernels/codec/exact.hpp>
#include <fusedstep/kernels/codec/sign.hpp>
#include <fusedstep/kernels/core/type_list.hpp>

namespace fusedstep::detail {

/// Every codec. Beside the members of `CodecInfo`, a codec has an `encode`, which takes a block
/// in batches from a source and updates its residual, and a `decode`, which gives one row back.
using Codecs = TypeList<ExactCodec, SignCodec>;

}  // namespace fusedstep::detail
