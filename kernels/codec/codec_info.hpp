#pragma once

#include <string_view>
#include <vector>

namespace fusedstep {

struct CodecInfo {
  std::string_view name;
  int index;
  int block;                     ///< Values that are encoded together.
  bool lossy;                    ///< Whether it keeps residuals.
  int (*wire_bytes)(int count);  ///< For a block of `count` values.
};

const std::vector<CodecInfo>& codec_table();

/// Throws `std::invalid_argument` for an unknown name.
const CodecInfo& find_codec(std::string_view name);

}  // namespace fusedstep
