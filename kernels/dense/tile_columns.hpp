#pragma once

#include <cstdint>

#include <fusedstep/kernels/launch/backend.hpp>

// `TileColumns` are the neighbouring columns of a GEMM's tile, which one thread works on at a time:
// two vectors on a CPU with SIMD, and otherwise one value. `for_each(wave, count, action)` covers
// `count` columns with tiles, and calls `action` with the first column of each.
namespace fusedstep::detail {

#ifdef FUSEDSTEP_SIMD_BACKEND
struct TileColumns {
  using Value = FloatVector;
  static constexpr int vectors = 2, vector_width = SimdPack::width;

  FUSEDSTEP_INLINE static Value load(const float* from) { return load_unaligned<Value>(from); }
  FUSEDSTEP_INLINE static void store(float* to, Value value) { store_unaligned(to, value); }

  /// Returns a * b + c, rounded once.
  FUSEDSTEP_INLINE static Value multiply_add(float a, Value b, Value c) {
#if FUSEDSTEP_VECTOR_BYTES >= 32
    return FUSEDSTEP_X86(fmadd_ps)(splat<Value>(a), b, c);
#elif defined(FUSEDSTEP_NEON)
    return vfmaq_n_f32(c, b, a);
#else
    for (int i = 0; i < vector_width; ++i) c[i] = __builtin_fmaf(a, b[i], c[i]);
    return c;
#endif
  }

  template <class Wave, class Action>
  FUSEDSTEP_INLINE static void for_each(Wave /*wave*/, std::int64_t count, const Action& action) {
    for (std::int64_t first = 0; first < count; first += vectors * vector_width) action(first);
  }
};
#else
struct TileColumns {
  using Value = float;
  static constexpr int vectors = 1, vector_width = 1;

  FUSEDSTEP_INLINE static float load(const float* from) { return *from; }
  FUSEDSTEP_INLINE static void store(float* to, float value) { *to = value; }
  FUSEDSTEP_INLINE static float multiply_add(float a, float b, float c) {
    return __builtin_fmaf(a, b, c);
  }

  template <class Wave, class Action>
  FUSEDSTEP_INLINE static void for_each(Wave wave, std::int64_t count, const Action& action) {
    wave.each_lane([&](int lane) FUSEDSTEP_INLINE_LAMBDA {
      for (std::int64_t column = lane; column < count; column += lanes) action(column);
    });
  }
};
#endif

}  // namespace fusedstep::detail
