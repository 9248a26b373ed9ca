#pragma once

#include <fusedstep/kernels/core/lanewise.hpp>

// Conversions between fp32 and the 16-bit floats. Every processor gives the same bits for all but a
// NaN. `widen` converts to fp32, and `narrow` converts from it.
//
// The 16 bits of a value are called its code, and are kept in the upper half of a 32-bit word. The
// lower half is 0 after a load, and a store ignores it.
namespace fusedstep::detail {

struct Bf16 {
  template <class Bits>
  FUSEDSTEP_INLINE static auto widen(Bits code) {
    return float_of(code);
  }

  /// Rounds to nearest even.
  template <class Value>
  FUSEDSTEP_INLINE static auto narrow(Value x) {
    return round_up_by(x, to_nearest(x));
  }

  /// Rounds to nearest even, for an `x` that is known not to be NaN.
  template <class Value>
  FUSEDSTEP_INLINE static auto narrow_number(Value x) {
    return bits_of(x) + to_nearest(x);
  }

  /// Rounds stochastically: adds the 16 random bits of `dither` to the bits that are dropped, so a
  /// carry rounds away from zero. `x` must have been computed from bf16 values and finite scalars.
  template <class Value, class Bits>
  FUSEDSTEP_INLINE static Bits narrow(Value x, Bits dither) {
#if defined(FUSEDSTEP_X86) || defined(FUSEDSTEP_NEON)
    return bits_of(x) + dither;  // Here a NaN in `x` has a lower half of 0, so nothing carries.
#else
    return round_up_by(x, dither);
#endif
  }

 private:
  template <class Value>
  FUSEDSTEP_INLINE static auto to_nearest(Value x) {
    return 0x7fffU + (bits_of(x) >> 16 & 1U);
  }

  template <class Value, class Bits>
  FUSEDSTEP_INLINE static Bits round_up_by(Value x, Bits amount) {
    // NOLINTNEXTLINE(misc-redundant-expression): the carry could turn a NaN into a number
    return x == x ? bits_of(x) + amount : splat<Bits>(0x7fc00000U);
  }
};

struct F16 {
  /// The difference between the exponent biases of fp32 and fp16, in fp32's exponent field.
  static constexpr std::uint32_t rebias = (127U - 15U) << 23;

  template <class Bits>
  FUSEDSTEP_INLINE static auto widen(Bits code) {
    const Bits size = code & 0x7fffffffU;
    const auto normal = float_of((size >> 3) + rebias);
    // The largest exponent of fp16 stands for infinity or NaN, and becomes the largest of fp32.
    const auto large = normal >= 65536.0F ? float_of(bits_of(normal) + rebias) : normal;
    const auto value = normal < 0x1p-14F ? to_float(size) * 0x1p-40F : large;
    return float_of(bits_of(value) | (code ^ size));
  }

  /// Rounds to nearest even. A magnitude of 65,520 or more becomes infinity.
  template <class Value>
  FUSEDSTEP_INLINE static auto narrow(Value x) {
    using Bits = decltype(bits_of(x));
    const Value size = min(splat<Value>(65536.0F), abs(x));
    const Bits bits = bits_of(size);
    const Bits normal = (bits - rebias + 0xfffU + (bits >> 13 & 1U)) << 3;
    // Next to 0.5, floats are spaced as the subnormal codes are, so this addition rounds to one.
    const Bits subnormal = bits_of(size + 0.5F) << 16;
    const Bits small = size < 0x1p-14F ? subnormal : splat<Bits>(0x7e000000U);
    return (size >= 0x1p-14F ? normal : small) | (bits_of(x) & 0x80000000U);
  }

#if defined(FUSEDSTEP_NEON)
  FUSEDSTEP_INLINE static FloatVector widen(BitsVector code) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vshrn_n_u32(code, 16)));
  }
  FUSEDSTEP_INLINE static BitsVector narrow(FloatVector x) {
    return vshll_n_u16(vreinterpret_u16_f16(vcvt_f16_f32(x)), 16);
  }
#elif defined(FUSEDSTEP_X86) && FUSEDSTEP_VECTOR_BYTES == 64
  // GCC 12 warns of an unset value inside the unmasked forms.
  FUSEDSTEP_INLINE static FloatVector widen(BitsVector code) {
    const __m256i halves =
        _mm512_maskz_cvtepi32_epi16(0xffff, reinterpret_cast<__m512i>(code >> 16));
    return _mm512_maskz_cvtph_ps(0xffff, halves);
  }
  FUSEDSTEP_INLINE static BitsVector narrow(FloatVector x) {
    const __m256i halves = _mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT);
    return reinterpret_cast<BitsVector>(_mm512_maskz_cvtepu16_epi32(0xffff, halves)) << 16;
  }
#elif defined(FUSEDSTEP_X86) && FUSEDSTEP_VECTOR_BYTES == 32 && defined(__F16C__)
  // These are of the extension F16C, which every processor with AVX2 has.
  FUSEDSTEP_INLINE static FloatVector widen(BitsVector code) {
    const auto words = reinterpret_cast<__m256i>(code >> 16);
    return _mm256_cvtph_ps(
        _mm_packus_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1)));
  }
  FUSEDSTEP_INLINE static BitsVector narrow(FloatVector x) {
    const __m128i halves = _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
    return reinterpret_cast<BitsVector>(_mm256_cvtepu16_epi32(halves)) << 16;
  }
#endif

  template <class Value>
  FUSEDSTEP_INLINE static auto narrow_number(Value x) {
    return narrow(x);
  }
};

}  // namespace fusedstep::detail
