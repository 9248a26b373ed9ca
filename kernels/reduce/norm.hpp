#pragma once

#include <cfloat>
#include <cstdint>

#include <fusedstep/kernels/core/stored.hpp>

// Deterministic Euclidean norms, whose additions have the same order on every back end. A tensor is
// cut into blocks, and each block's norm is taken in the type that the tensor is computed in. The
// norm of those norms is taken in double.
namespace fusedstep::detail {

inline constexpr int norm_block = 16384;

/// Calls `action` like `each_span`, but in the order in which a norm adds: it alternates between
/// the first and the second half, so five spans come as 0, 3, 1, 4, 2. A core reads two streams a
/// quarter faster than one.
template <class Action>
FUSEDSTEP_INLINE void each_span_of_norm(int count, const Action& action) {
  const auto spans = static_cast<int>(ceil_div(count, span_length));
  for (int turn = 0; turn < spans; ++turn) {
    const int first = (turn / 2 + turn % 2 * ((spans + 1) / 2)) * span_length;
    action(first, min(count - first, span_length));
  }
}

/// A sum of squares, kept as 128 partial sums. Value j of each span is added to partial sum j.
template <class Wave, class Real>
class SumOfSquares {
 public:
  /// Adds the squares of `scale` times the values.
  template <class Pack, class Values>
  FUSEDSTEP_INLINE void add(Pack pack, const Values& values, Real scale) {
    const auto add_square = [scale](auto sum, auto x) FUSEDSTEP_INLINE_LAMBDA {
      x *= scale;
      return sum + x * x;
    };
    pack.set(columns_, map(add_square, pack.get(columns_), values));
  }

  FUSEDSTEP_INLINE Real total(Wave wave) const {
    return wave.combine(columns_, Identity{},
                        [](auto a, auto b) FUSEDSTEP_INLINE_LAMBDA { return a + b; });
  }

 private:
  typename Wave::template SpanArray<Real> columns_{};
};

/// The state of one norm while it is computed. If the first sum of squares overflows, or is so
/// small that squares may have underflowed, the values are multiplied by a power of two and summed
/// again.
template <class Real>
struct Norm {
  Real scale = 1;
  Real sum = 0;

  /// Takes the sum at the present `scale`. Returns whether it has chosen a new scale, at which the
  /// caller must sum again.
  FUSEDSTEP_INLINE bool needs_rescaling(Real total) {
    sum = total;
    if (scale != 1) return false;
    if (!finite()) scale = static_cast<Real>(wide ? 0x1p-540 : 0x1p-72);
    if (sum < static_cast<Real>(wide ? 0x1p-800 : 0x1p-60))
      scale = static_cast<Real>(wide ? 0x1p600 : 0x1p90);
    return scale != 1;
  }

  /// Returns whether the sum is finite. After the last sum, that says whether all values were.
  FUSEDSTEP_INLINE bool finite() const {
    return sum <= static_cast<Real>(wide ? DBL_MAX : static_cast<double>(FLT_MAX));
  }
  FUSEDSTEP_INLINE double value() const {
    return sqrt(static_cast<double>(sum)) / static_cast<double>(scale);
  }

 private:
  static constexpr bool wide = sizeof(Real) == sizeof(double);
};

/// Returns the norm of `count` values of `array`, from value `offset` on. It prefetches if
/// `prefetch_bytes` is above 0.
template <DataType Type, class Wave>
FUSEDSTEP_INLINE Norm<RealOf<Type>> norm_of(Wave wave, const void* array, std::int64_t offset,
                                            int count, std::int64_t prefetch_bytes = 0) {
  Norm<RealOf<Type>> norm;
  for (bool more = true; more;) {
    SumOfSquares<Wave, RealOf<Type>> squares;
    each_span_of_norm(count, [&](int first, int length) FUSEDSTEP_INLINE_LAMBDA {
      const Stored<Type> span(array, offset + first);
      wave.each_pack(length, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
        if (prefetch_bytes > 0) span.prefetch(pack, prefetch_bytes);
        squares.add(pack, span.load(pack), norm.scale);
      });
    });
    more = norm.needs_rescaling(squares.total(wave));
  }
  return norm;
}

}  // namespace fusedstep::detail
