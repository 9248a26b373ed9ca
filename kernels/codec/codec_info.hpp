#pragma once

#include <string_view>
#include <vector>

#include <fusedstep/kernels/codec/encoding.hpp>

namespace fusedstep {

struct CodecInfo {
  std::string_view name;
  int index;
  int block;                     ///< Values that are encoded together, by default.
  bool lossy;                    ///< Whether it keeps residuals.
  int (*wire_bytes)(int count);  ///< For a block of `count` fp32 values.
  int (*wire_bytes_f64)(int count) = nullptr;
  /// Which members of an `Encoding` it takes.
  bool has_block_length = false, has_sign_mode = false, has_rounding = false;
  /// Whether it has the range of f16, which gradients and their sums can exceed.
  bool has_short_range = false;
  /// Whether it encodes each value by itself, so that a slice may start and end anywhere.
  bool is_elementwise = false;
};

const std::vector<CodecInfo>& codec_table();

/// Throws `std::invalid_argument` for an unknown name.
const CodecInfo& find_codec(std::string_view name);

namespace detail {

/// Refuses settings that are out of range, or that the codec does not have.
void require_valid_encoding(const CodecInfo& codec, const Encoding& encoding,
                            const Columns& columns = {});

}  // namespace detail
}  // namespace fusedstep
