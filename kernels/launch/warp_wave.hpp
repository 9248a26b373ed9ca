#pragma once

#include <cstdint>

#include <fusedstep/kernels/launch/warp_pack.hpp>
#include <fusedstep/kernels/launch/wave.hpp>

namespace fusedstep::detail {

#ifdef __CUDA_ARCH__
/// A wave that is a CUDA warp, with a thread for each lane.
struct WarpWave {
  static constexpr int batch = 16;
  static constexpr unsigned whole_warp = 0xffffffffU;
  using Row = RowOf<float, 1>;
  template <class Number>
  using Held = RowOf<Number, WarpPack::length>;

  int lane;

  FUSEDSTEP_INLINE bool leader() const { return lane == 0; }
  /// Always the most, so that loops unroll and all of a block's loads are in flight at once.
  FUSEDSTEP_INLINE static int rows(int /*count*/) { return max_block / lanes; }
  FUSEDSTEP_INLINE static void prefetch(const float* /*array*/, int /*row*/) {}

  template <class Action>
  FUSEDSTEP_INLINE void each_lane(const Action& action) const {
    action(lane);
  }

  FUSEDSTEP_INLINE Row load(const float* array, int row, int count) const {
    return {{row * lanes < count - lane ? (array + lane)[row * lanes] : 0.0F}};
  }

  FUSEDSTEP_INLINE void store(float* array, int row, int count, const Row& values) const {
    if (row * lanes < count - lane) (array + lane)[row * lanes] = values.part[0];
  }

  FUSEDSTEP_INLINE Row trim(const Row& values, int row, int count) const {
    return row * lanes < count - lane ? values : Row{};
  }

  template <class Test>
  FUSEDSTEP_INLINE static std::uint32_t ballot(const Row& values, Test test) {
    return __ballot_sync(whole_warp, test(values.part[0]));
  }

  FUSEDSTEP_INLINE Row pick(std::uint32_t bits, float one, float zero) const {
    return {{(bits & (1U << lane)) != 0 ? one : zero}};
  }

  FUSEDSTEP_INLINE static float fold(const Row& values) {
    float sum = values.part[0];
    for (int half = lanes / 2; half > 0; half /= 2) sum += __shfl_xor_sync(whole_warp, sum, half);
    return sum;
  }

  template <class Action>
  FUSEDSTEP_INLINE void each_pack(int count, const Action& action) const {
    action(WarpPack{lane * WarpPack::length, count});
  }

  /// `operation` must commute, so that all lanes get the same result.
  template <class Number, class View, class Operation>
  FUSEDSTEP_INLINE static Number combine(Held<Number> held, View view, Operation operation) {
    held = map(view, held);
    for (int half = lanes / 2; half > 0; half /= 2) {
      for (Number& x : held.part) x = operation(x, __shfl_xor_sync(whole_warp, x, half));
    }
    return combine_halves(held, operation);
  }
};
#endif

}  // namespace fusedstep::detail
