#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/scalar.hpp>

// The emulated GPU is built with little optimisation, and spends most of a GEMM in a few short
// loops. This unrolls those for it too.
#ifdef FUSEDSTEP_EMULATED_WARPS
#define FUSEDSTEP_UNROLL_HOT_LOOP _Pragma("GCC unroll 4")
#else
#define FUSEDSTEP_UNROLL_HOT_LOOP FUSEDSTEP_UNROLL
#endif

namespace fusedstep::detail {

/// Four neighbouring values of a matrix, which a GPU moves with one instruction.
struct alignas(16) Quad {
  static constexpr int length = 4;

  float value[length];

  /// Returns the values that are `stride` apart from `from` on. Those from `count` on are zeros.
  FUSEDSTEP_INLINE static Quad load(const float* from, std::int64_t stride, int count) {
    if (is_one_access(from, stride, count)) return *reinterpret_cast<const Quad*>(from);
    Quad quad;
    FUSEDSTEP_UNROLL
    for (int i = 0; i < length; ++i) quad.value[i] = i < count ? from[i * stride] : 0;
    return quad;
  }

  /// Stores the values that come before `count`, `stride` apart.
  FUSEDSTEP_INLINE void store(float* to, std::int64_t stride, int count) const {
    if (is_one_access(to, stride, count)) {
      *reinterpret_cast<Quad*>(to) = *this;
      return;
    }
    FUSEDSTEP_UNROLL
    for (int i = 0; i < length; ++i) {
      if (i < count) to[i * stride] = value[i];
    }
  }

 private:
  FUSEDSTEP_INLINE static bool is_one_access(const float* first, std::int64_t stride, int count) {
    return stride == 1 && count >= length &&
           reinterpret_cast<std::uintptr_t>(first) % alignof(Quad) == 0;
  }
};

}  // namespace fusedstep::detail
