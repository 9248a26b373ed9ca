#pragma once

#include <map>
#include <string>

namespace fusedstep {

/// Says which paths an object takes where there are several that give the same bits, whether they
/// were measured or forced. Each entry is a name and a value, such as "decode.simd" and "avx2".
using Choices = std::map<std::string, std::string>;

}  // namespace fusedstep
