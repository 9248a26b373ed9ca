#pragma once

#include <cstdint>
#include <utility>

#include <fusedstep/kernels/launch/interleaved_pack.hpp>
#include <fusedstep/kernels/launch/simd_pack.hpp>
#include <fusedstep/kernels/launch/wave.hpp>

namespace fusedstep::detail {

/// Folds lane j of a vector with lane j + `Half`, then with j + `Half` / 2, and so on.
template <std::size_t Half, class Vector, class Operation, std::size_t... Lane>
FUSEDSTEP_INLINE Vector combine_lanes(Vector values, Operation operation,
                                      std::index_sequence<Lane...> all) {
  if constexpr (Half == 0) {
    return values;
  } else {
    const Vector partners = __builtin_shufflevector(values, values, (Lane ^ Half)...);
    return combine_lanes<Half / 2>(operation(values, partners), operation, all);
  }
}

/// Reduces 32 values in vectors to one, in the order of `combine_halves`.
template <class Vector, int Parts, class Operation>
FUSEDSTEP_INLINE auto combine_vectors(const RowOf<Vector, Parts>& values, Operation operation) {
  constexpr int width = SimdPack::length / Parts;
  return combine_lanes<width / 2>(combine_halves(values, operation), operation,
                                  std::make_index_sequence<width>())[0];
}

/// A wave in the widest vectors that this file is compiled for. `Tag` names the instruction set, so
/// that each set's instantiations of a kernel have different symbols.
template <class Tag>
struct SimdWave : OneThreadWave {
  template <class Action>
  FUSEDSTEP_INLINE static void each_pack(int count, const Action& action) {
    const std::int64_t whole = count & -SimdPack::length;
#pragma GCC unroll 1
    for (std::int64_t first = 0; first < whole; first += SimdPack::length) action(SimdPack{first});
#pragma GCC unroll 1
    for (std::int64_t first = whole; first < count; ++first) {
      action(ScalarPack{first});
      asm volatile("");  // Vectorising these last few values would only slow the build.
    }
  }

  template <class Number, class View, class Operation>
  FUSEDSTEP_INLINE static Number combine(const SpanArray<Number>& held, View view,
                                         Operation operation) {
    static_assert(span_length == 4 * SimdPack::length);
    const auto pair = [&](int first) FUSEDSTEP_INLINE_LAMBDA {
      return map(operation, map(view, SimdPack{first}.get(held)),
                 map(view, SimdPack{first + span_length / 2}.get(held)));
    };
    return combine_vectors(map(operation, pair(0), pair(SimdPack::length)), operation);
  }
};

}  // namespace fusedstep::detail
