#pragma once

#include <cstdint>

#include <fusedstep/kernels/launch/backend.hpp>

// A strip is the neighbouring columns of a matrix that one thread works on at a time: two vectors,
// or one value. `each(wave, count, action)` gives each thread the first columns of its strips.
namespace fusedstep::detail {

#ifdef FUSEDSTEP_SIMD_BACKEND
struct Strip {
  using Value = FloatVector;
  static constexpr int parts = 2, part_width = SimdPack::width;

  FUSEDSTEP_INLINE static Value load(const float* from) { return load_unaligned<Value>(from); }
  FUSEDSTEP_INLINE static void store(float* to, Value value) { store_unaligned(to, value); }

  /// a * b + c, rounded once.
  FUSEDSTEP_INLINE static Value fused(float a, Value b, Value c) {
#if FUSEDSTEP_VECTOR_BYTES >= 32
    return FUSEDSTEP_X86(fmadd_ps)(splat<Value>(a), b, c);
#else
    for (int i = 0; i < part_width; ++i) c[i] = __builtin_fmaf(a, b[i], c[i]);
    return c;
#endif
  }

  template <class Wave, class Action>
  FUSEDSTEP_INLINE static void each(Wave /*wave*/, std::int64_t count, const Action& action) {
    for (std::int64_t first = 0; first < count; first += parts * part_width) action(first);
  }
};
#else
struct Strip {
  using Value = float;
  static constexpr int parts = 1, part_width = 1;

  FUSEDSTEP_INLINE static float load(const float* from) { return *from; }
  FUSEDSTEP_INLINE static void store(float* to, float value) { *to = value; }
  FUSEDSTEP_INLINE static float fused(float a, float b, float c) { return __builtin_fmaf(a, b, c); }

  template <class Wave, class Action>
  FUSEDSTEP_INLINE static void each(Wave wave, std::int64_t count, const Action& action) {
    wave.each_lane([&](int lane) FUSEDSTEP_INLINE_LAMBDA {
      for (std::int64_t column = lane; column < count; column += lanes) action(column);
    });
  }
};
#endif

}  // namespace fusedstep::detail
