#pragma once

#include <cstdint>

#include <fusedstep/kernels/launch/warp_calls.hpp>
#include <fusedstep/kernels/launch/warp_pack.hpp>
#include <fusedstep/kernels/launch/wave.hpp>

namespace fusedstep::detail {

#ifdef FUSEDSTEP_HAS_WARPS
/// A wave that is a CUDA warp, with a thread for each lane.
struct WarpWave {
  template <class Number>
  using SpanArray = RowOf<Number, WarpPack::length>;

  int lane;

  FUSEDSTEP_INLINE bool leader() const { return lane == 0; }
  FUSEDSTEP_INLINE static void synchronise() { warp::synchronise(); }

  template <class Action>
  FUSEDSTEP_INLINE void each_lane(const Action& action) const {
    action(lane);
  }

  template <class Action>
  FUSEDSTEP_INLINE void each_pack(int count, const Action& action) const {
    action(WarpPack{lane * WarpPack::length, count});
  }

  /// `operation` must commute, so that all lanes get the same result.
  template <class Number, class View, class Operation>
  FUSEDSTEP_INLINE static Number combine(SpanArray<Number> held, View view, Operation operation) {
    held = map(view, held);
    for (int half = lanes / 2; half > 0; half /= 2) {
      for (Number& x : held.part) x = operation(x, warp::shuffle_xor(x, half));
    }
    return combine_halves(held, operation);
  }
};
#endif

}  // namespace fusedstep::detail
