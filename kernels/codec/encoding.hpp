#pragma once

#include <cstdint>
#include <vector>

namespace fusedstep {

/// Selects the two values that a block of the codec `sign` decodes to.
enum class SignMode : std::uint8_t {
  means,     ///< The mean of the values >= 0, and that of the others.
  deviation  ///< The mean of all, plus and minus their mean absolute deviation.
};

/// Selects how a value between two codes is rounded. Stochastic rounding has no bias.
enum class Rounding : std::uint8_t { nearest, stochastic };

/// The settings of a codec. Each of them changes the result.
struct Encoding {
  /// The most values that a block or a column can have.
  static constexpr std::int64_t max_block = std::int64_t{1} << 30;

  /// For `sign`, `int4` and `int8`, the number of values in a block. The default of 0 stands for
  /// 1,024 in `sign`, and for 128 in the others.
  std::int64_t block = 0;
  /// For `sign`, the two values that a block decodes to.
  SignMode sign_mode = SignMode::means;
  /// For `int4` and `int8`, how values are rounded.
  Rounding rounding = Rounding::nearest;
  /// The seed of stochastic rounding.
  std::uint64_t seed = 0;
  /// A tensor of fewer values than this is not compressed. For a slice, its whole tensor counts.
  std::int64_t exact_below = 0;
};

/// A block length for each tensor, so that a matrix is quantized column by column. A length of 0
/// stands for the `Encoding`'s. A column here is what lies together in memory, so for a row-major
/// matrix, give the length of a row.
using Columns = std::vector<std::int64_t>;

}  // namespace fusedstep
