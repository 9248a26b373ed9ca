#pragma once

#include <cstdint>

#include <fusedstep/kernels/launch/rows.hpp>
#include <fusedstep/kernels/launch/warp_wave.hpp>

namespace fusedstep::detail {

#ifdef FUSEDSTEP_HAS_WARPS
/// The rows of a `WarpWave`, of which each thread holds one value.
template <class Number>
struct WarpRows {
  static constexpr int batch = 64 / sizeof(Number);
  static constexpr bool is_full = false, has_full_form = false;
  using Real = Number;
  using Row = RowOf<Real, 1>;
  using Codes = RowOf<std::uint32_t, 1>;
  using Magnitudes = RowOf<decltype(magnitude_key(Real{})), 1>;

  int lane;

  FUSEDSTEP_INLINE bool leader() const { return lane == 0; }
  /// Always returns `most`, so that loops unroll and all their loads are in flight at once.
  FUSEDSTEP_INLINE static int to_visit(int most, int /*count*/) { return most; }
  FUSEDSTEP_INLINE static void prefetch(const Real* /*array*/, int /*row*/) {}

  FUSEDSTEP_INLINE Row load(const Real* array, int row, int count) const {
    return {{row * lanes < count - lane ? (array + lane)[row * lanes] : Real{}}};
  }

  FUSEDSTEP_INLINE void store(Real* array, int row, int count, const Row& values,
                              bool /*non_temporal*/ = false) const {
    if (row * lanes < count - lane) (array + lane)[row * lanes] = values.part[0];
  }

  FUSEDSTEP_INLINE Row trim(const Row& values, int row, int count) const {
    return row * lanes < count - lane ? values : Row{};
  }

  template <class Test>
  FUSEDSTEP_INLINE static std::uint32_t ballot(const Row& values, Test test) {
    return warp::ballot(test(values.part[0]));
  }

  FUSEDSTEP_INLINE Row pick(std::uint32_t bits, Real one, Real zero) const {
    return {{(bits & (1U << lane)) != 0 ? one : zero}};
  }

  /// `operation` must commute, so that all lanes get the same result.
  template <class Values, class Operation>
  FUSEDSTEP_INLINE static auto fold(const Values& values, Operation operation) {
    auto x = values.part[0];
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    if constexpr (std::is_same_v<Operation, Max> && std::is_same_v<decltype(x), int>) {
      x = __reduce_max_sync(warp::all_lanes, x);
    } else
#endif
      for (int half = lanes / 2; half > 0; half /= 2) x = operation(x, warp::shuffle_xor(x, half));
    return x;
  }

  template <class Word>
  FUSEDSTEP_INLINE Codes load_codes(const Word* words, int row) const {
    return {{widened((words + lane)[row * lanes])}};
  }

  template <class Word>
  FUSEDSTEP_INLINE void store_codes(Word* words, int row, const Codes& codes) const {
    (words + lane)[row * lanes] = narrowed<Word>(codes.part[0]);
  }

  template <class Byte>
  FUSEDSTEP_INLINE Codes load_nibbles(const Byte* bytes, int row) const {
    return {{nibble<Byte>(widened((bytes + (lane & 15))[row * 16]), lane >= 16)}};
  }

  template <class Byte>
  FUSEDSTEP_INLINE void store_nibbles(Byte* bytes, int row, const Codes& codes) const {
    const std::uint32_t upper = warp::shuffle_xor(codes.part[0], 16);
    if (lane < 16) (bytes + lane)[row * 16] = narrowed<Byte>(two_nibbles(codes.part[0], upper));
  }

  FUSEDSTEP_INLINE Codes sequence(std::uint32_t start, std::uint32_t stride) const {
    return {{start + lane * stride}};
  }
};

template <class Real>
FUSEDSTEP_INLINE WarpRows<Real> rows_of(WarpWave wave) {
  return {wave.lane};
}
#endif

}  // namespace fusedstep::detail
