#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/codec/codecs.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep {

const std::vector<CodecInfo>& codec_table() {
  static const std::vector<CodecInfo> table = [] {
    std::vector<CodecInfo> rows;
    detail::Codecs::for_each([&]<class Codec>() {
      rows.push_back({Codec::name, static_cast<int>(rows.size()), Codec::block, Codec::lossy,
                      &Codec::wire_bytes});
    });
    return rows;
  }();
  return table;
}

const CodecInfo& find_codec(std::string_view name) {
  return detail::find_named(codec_table(), name, "codec");
}

}  // namespace fusedstep
