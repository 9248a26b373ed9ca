#pragma once

#include <cstdint>

#include <fusedstep/kernels/launch/pack.hpp>

// A wave is a group of 32 lanes that process one item of work together. It is this library's name
// for a CUDA warp and for what takes a warp's place on a CPU:
//
//   `WarpWave`     is a CUDA warp, in which each lane is a thread.
//   `SimdWave`     is one CPU thread, whose lanes lie in a few SIMD registers.
//   `SerialWave`   is one thread, whose lanes are the iterations of a plain loop.
//
// A kernel's body is a template over the wave, so each formula is written once, and each sum adds
// its terms in the same order on all hardware. Every wave offers:
//
//   `each_lane(action)`   calls `action(lane)` for each lane that the calling thread runs.
//   `leader()`            is true on exactly one thread of the wave.
//   `synchronise()`       is a barrier, after which each lane sees what the others have stored.
//
// A wave accesses arrays in one of two ways. Element-wise kernels, such as optimizers, use packs
// (pack.hpp). Kernels that need a fixed lane for each value, such as codecs, use rows (rows.hpp).
namespace fusedstep::detail {

inline constexpr int lanes = 32;

/// The base of the waves in which one thread runs all lanes.
struct OneThreadWave {
  template <class Number>
  using SpanArray = OneThreadSpanArray<Number>;

  FUSEDSTEP_INLINE static bool leader() { return true; }
  FUSEDSTEP_INLINE static void synchronise() {}

  template <class Action>
  FUSEDSTEP_INLINE static void each_lane(const Action& action) {
    for (int lane = 0; lane < lanes; ++lane) action(lane);
  }
};

/// A wave of plain loops, which any Kokkos back end can run.
struct SerialWave : OneThreadWave {
  template <class Action>
  FUSEDSTEP_INLINE static void each_pack(int count, const Action& action) {
    for (std::int64_t i = 0; i < count; ++i) action(ScalarPack{i});
  }

  template <class Number, class View, class Operation>
  FUSEDSTEP_INLINE static Number combine(const SpanArray<Number>& values, View view,
                                         Operation operation) {
    SpanArray<Number> held = values;
    for (Number& x : held.part) x = view(x);
    for (int half = span_length / 2; half > 0; half /= 2) {
      for (int j = 0; j < half; ++j) held.part[j] = operation(held.part[j], held.part[j + half]);
    }
    return held.part[0];
  }
};

}  // namespace fusedstep::detail
