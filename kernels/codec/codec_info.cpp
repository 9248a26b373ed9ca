#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/codec/codecs.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep {

const std::vector<CodecInfo>& codec_table() {
  static const std::vector<CodecInfo> table = [] {
    std::vector<CodecInfo> rows;
    detail::Codecs::for_each([&]<class Codec>() {
      rows.push_back({.name = Codec::name,
                      .index = static_cast<int>(rows.size()),
                      .block = Codec::block,
                      .lossy = Codec::lossy,
                      .wire_bytes = &Codec::template wire_bytes<float>,
                      .wire_bytes_f64 = &Codec::template wire_bytes<double>,
                      .has_block_length = Codec::has_block_length,
                      .has_sign_mode = Codec::has_sign_mode,
                      .has_rounding = Codec::has_rounding,
                      .has_short_range = Codec::has_short_range,
                      .is_elementwise = Codec::is_elementwise});
    });
    return rows;
  }();
  return table;
}

const CodecInfo& find_codec(std::string_view name) {
  return detail::find_named(codec_table(), name, "codec");
}

void detail::require_valid_encoding(const CodecInfo& codec, const Encoding& encoding,
                                    const Columns& columns) {
  const auto require_length = [&](std::int64_t length, const char* what) {
    if (length < 0 || length > Encoding::max_block) {
      refuse(what, " of ", length, " values is not possible; it must have from 1 to 2^30");
    }
    if (length != 0 && !codec.has_block_length) {
      refuse("the blocks of the codec ", codec.name, " cannot be set");
    }
  };
  require_length(encoding.block, "a block");
  for (const std::int64_t length : columns) require_length(length, "a column");
  if (encoding.sign_mode != SignMode::means && !codec.has_sign_mode) {
    refuse("the codec ", codec.name, " has no sign mode");
  }
  if (encoding.rounding != Rounding::nearest && !codec.has_rounding) {
    refuse("the codec ", codec.name, " has no stochastic rounding");
  }
  if (encoding.exact_below < 0) refuse("exact_below is ", encoding.exact_below, ", below 0");
}

}  // namespace fusedstep
