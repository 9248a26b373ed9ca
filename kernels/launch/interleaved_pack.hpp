#pragma once

#include <cstdint>
#include <utility>

#include <fusedstep/kernels/launch/simd_pack.hpp>

namespace fusedstep::detail {

/// A pack of 32 words of 16 bits, whose vectors hold the even and the odd words in turn. With four
/// lanes, the first vector has the words 0, 2, 4 and 6, and the second has 1, 3, 5 and 7. Two such
/// neighbours share a 32-bit lane in memory, so loads and stores need no shuffle.
struct InterleavedPack {
  using Bits = SimdPack::Bits;
  static constexpr int width = SimdPack::width;

  std::int64_t first;

  FUSEDSTEP_INLINE Bits load(const std::uint16_t* span) const {
    Bits values;
    for (int p = 0; p < Bits::parts; p += 2) {
      const auto pairs = load_unaligned<BitsVector>(span + first + p * width);
      values.part[p] = pairs << 16;
      values.part[p + 1] = pairs & 0xffff0000U;
    }
    return values;
  }

  FUSEDSTEP_INLINE void store(std::uint16_t* span, const Bits& values) const {
    for (int p = 0; p < Bits::parts; p += 2) {
      store_unaligned(span + first + p * width,
                      join_upper_halves(values.part[p], values.part[p + 1]));
    }
  }

  FUSEDSTEP_INLINE Bits sequence(std::uint32_t start, std::uint32_t stride) const {
    Bits values;
    BitsVector even = (start + static_cast<std::uint32_t>(first) * stride) +
                      SimdPack::count_from(0, std::make_index_sequence<width>()) * (2 * stride);
    for (int p = 0; p < Bits::parts; p += 2, even += 2 * width * stride) {
      values.part[p] = even;
      values.part[p + 1] = even + stride;
    }
    return values;
  }

  FUSEDSTEP_INLINE void prefetch(const std::uint16_t* span, std::int64_t bytes) const {
    SimdPack{first}.prefetch(span, bytes);
  }

 private:
  /// Returns the upper 16 bits of each lane of `odd`, with those of `even` below them.
  FUSEDSTEP_INLINE static BitsVector join_upper_halves(BitsVector even, BitsVector odd) {
#if FUSEDSTEP_VECTOR_BYTES == 32
    return reinterpret_cast<BitsVector>(_mm256_blend_epi16(reinterpret_cast<__m256i>(even >> 16),
                                                           reinterpret_cast<__m256i>(odd), 0xaa));
#elif defined(FUSEDSTEP_NEON)
    return vsriq_n_u32(odd, even, 16);
#else
    return even >> 16 | (odd & 0xffff0000U);
#endif
  }
};

FUSEDSTEP_INLINE InterleavedPack in_any_order(SimdPack pack) { return {pack.first}; }

}  // namespace fusedstep::detail
