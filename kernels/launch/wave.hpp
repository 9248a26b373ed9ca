#pragma once

#include <cstdint>

#include <fusedstep/kernels/launch/pack.hpp>

// A wave is 32 lanes that work on one item together: a loop, a few vector registers or a CUDA warp.
// Formulas are written against it once. It has:
//
//   Held, each_pack, combine   for streaming through arrays of any type: see pack.hpp
//   each_lane(action), leader()
//   synchronise()              after which a lane sees what the others have stored
//
// A codec takes its values a row at a time instead: see rows.hpp.
namespace fusedstep::detail {

inline constexpr int lanes = 32;

/// What waves have in common whose lanes all belong to one thread.
struct OneThreadWave {
  template <class Number>
  using Held = HeldSpan<Number>;

  FUSEDSTEP_INLINE static bool leader() { return true; }
  FUSEDSTEP_INLINE static void synchronise() {}

  template <class Action>
  FUSEDSTEP_INLINE static void each_lane(const Action& action) {
    for (int lane = 0; lane < lanes; ++lane) action(lane);
  }
};

/// The plain wave: loops that any Kokkos back end can run.
struct SerialWave : OneThreadWave {
  template <class Action>
  FUSEDSTEP_INLINE static void each_pack(int count, const Action& action) {
    for (std::int64_t i = 0; i < count; ++i) action(ScalarPack{i});
  }

  template <class Number, class View, class Operation>
  FUSEDSTEP_INLINE static Number combine(const Held<Number>& values, View view,
                                         Operation operation) {
    Held<Number> held = values;
    for (Number& x : held.part) x = view(x);
    for (int half = span_length / 2; half > 0; half /= 2) {
      for (int j = 0; j < half; ++j) held.part[j] = operation(held.part[j], held.part[j + half]);
    }
    return held.part[0];
  }
};

}  // namespace fusedstep::detail
