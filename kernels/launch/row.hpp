#pragma once

#include <fusedstep/kernels/core/lanewise.hpp>

namespace fusedstep::detail {

/// A small array that stays in registers: the values that one thread holds of a row or a pack. Each
/// part is a number or a SIMD vector. In a batch of rows, each part is itself a `RowOf`.
template <class Value, int Parts>
struct RowOf {
  static constexpr int parts = Parts;

  Value part[Parts];
};

/// Applies a formula element-wise to one or more arrays of the same length.
template <class Formula, class Value, int Parts, class... Others>
FUSEDSTEP_INLINE auto map(Formula formula, const RowOf<Value, Parts>& first,
                          const Others&... others) {
  RowOf<decltype(formula(first.part[0], others.part[0]...)), Parts> result;
  FUSEDSTEP_UNROLL_ON_DEVICE
  for (int p = 0; p < Parts; ++p) result.part[p] = formula(first.part[p], others.part[p]...);
  return result;
}

template <class Value, int Parts>
FUSEDSTEP_INLINE RowOf<Value, Parts> operator+(const RowOf<Value, Parts>& left,
                                               const RowOf<Value, Parts>& right) {
  return map([](const Value& a, const Value& b) FUSEDSTEP_INLINE_LAMBDA { return a + b; }, left,
             right);
}

}  // namespace fusedstep::detail
