#pragma once

#include <cstdint>
#include <vector>

namespace fusedstep {

/// The two values that a block of the codec `sign` decodes to.
enum class SignMode : std::uint8_t {
  means,     ///< The mean of the values >= 0, and that of the others.
  deviation  ///< The mean of all, plus and minus their mean absolute deviation.
};

enum class Rounding : std::uint8_t { nearest, stochastic };

/// The settings of a codec. Each of them changes the result.
struct Encoding {
  static constexpr std::int64_t max_block = std::int64_t{1} << 30;

  /// For `sign`, `int4` and `int8`: the values in a block, or 0 for the codec's own number.
  std::int64_t block = 0;
  SignMode sign_mode = SignMode::means;
  /// For `int4` and `int8`.
  Rounding rounding = Rounding::nearest;
  /// Of stochastic rounding.
  std::uint64_t seed = 0;
  /// Tensors of fewer values travel exactly.
  std::int64_t exact_below = 0;
};

/// A length of blocks for each tensor, to encode matrices by column; where it is 0, the
/// `Encoding`'s holds. A column is what lies together in memory: for a row-major matrix, give the
/// length of a row.
using Columns = std::vector<std::int64_t>;

}  // namespace fusedstep
