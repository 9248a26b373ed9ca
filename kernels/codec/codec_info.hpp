#pragma once

#include <string_view>
#include <vector>

#include <fusedstep/kernels/codec/encoding.hpp>

namespace fusedstep {

/// Describes one codec.
struct CodecInfo {
  /// The name by which options select the codec, such as "int4".
  std::string_view name;
  /// Its position in `codec_table()`.
  int index;
  /// The number of values that it encodes together by default.
  int block;
  /// Whether it changes values, and so has residuals.
  bool lossy;
  /// Returns the bytes of an encoded block of `count` f32 values.
  int (*wire_bytes)(int count);
  /// Returns the bytes of an encoded block of `count` f64 values.
  int (*wire_bytes_f64)(int count) = nullptr;
  /// Whether it takes the `block`, the `sign_mode` and the `rounding` of an `Encoding`.
  bool has_block_length = false, has_sign_mode = false, has_rounding = false;
  /// Whether it has only the range of f16, which gradients and their sums can exceed.
  bool has_short_range = false;
  /// Whether it encodes each value by itself, so that a slice may start and end anywhere.
  bool is_elementwise = false;
};

/// @return A row for each codec. The first is `exact`.
const std::vector<CodecInfo>& codec_table();

/// @param name The name of a codec, such as "int4".
/// @return Its row of `codec_table()`.
/// @throws std::invalid_argument if there is none.
const CodecInfo& find_codec(std::string_view name);

namespace detail {

/// Refuses settings that are out of range, or that the codec does not have.
void require_valid_encoding(const CodecInfo& codec, const Encoding& encoding,
                            const Columns& columns = {});

}  // namespace detail
}  // namespace fusedstep
