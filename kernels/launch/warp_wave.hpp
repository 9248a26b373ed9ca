#pragma once

#include <cstdint>

#include <fusedstep/kernels/launch/wave.hpp>

namespace fusedstep::detail {

#ifdef __CUDA_ARCH__
/// A wave that is a CUDA warp, with a thread for each lane.
struct WarpWave {
  static constexpr int batch = 16;
  static constexpr unsigned whole_warp = 0xffffffffU;
  using Row = RowOf<float, 1>;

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

  /// Each lane takes four values at a time: neighbours in one 16-byte access where all arrays allow
  /// it, and otherwise one from each of four rows.
  template <class Rule, int Arrays>
  FUSEDSTEP_INLINE void stream(const Rule& rule, int count, const float* input,
                               float* const (&arrays)[Arrays]) const {
    auto addresses = reinterpret_cast<std::uintptr_t>(input);
    for (int a = 0; a < Arrays; ++a) addresses |= reinterpret_cast<std::uintptr_t>(arrays[a]);
    const int packs = addresses % sizeof(Pack) == 0 ? count / Pack::size : 0;
    for (int pack = lane; pack < packs; pack += lanes)
      stream_pack(rule, Packed{pack}, input, arrays);
    for (int first = packs * Pack::size + lane; first < count; first += Pack::size * lanes) {
      stream_pack(rule, Scattered{first, count}, input, arrays);
    }
  }

 private:
  struct alignas(16) Pack {
    static constexpr int size = 4;
    float value[size];
  };

  struct Packed {
    int index;

    FUSEDSTEP_INLINE Pack load(const float* array) const {
      return reinterpret_cast<const Pack*>(array)[index];
    }
    FUSEDSTEP_INLINE void store(float* array, const Pack& pack) const {
      reinterpret_cast<Pack*>(array)[index] = pack;
    }
  };

  struct Scattered {
    int first, count;

    FUSEDSTEP_INLINE Pack load(const float* array) const {
      Pack pack;
      for (int i = 0; i < Pack::size; ++i) {
        pack.value[i] = first + i * lanes < count ? (array + first)[i * lanes] : 1.0F;
      }
      return pack;
    }
    FUSEDSTEP_INLINE void store(float* array, const Pack& pack) const {
      for (int i = 0; i < Pack::size; ++i) {
        if (first + i * lanes < count) (array + first)[i * lanes] = pack.value[i];
      }
    }
  };

  template <class Rule, class Access, int Arrays>
  FUSEDSTEP_INLINE static void stream_pack(const Rule& rule, Access access, const float* input,
                                           float* const (&arrays)[Arrays]) {
    const Pack read = access.load(input);
    Pack held[Arrays];
    float* held_arrays[Arrays];
    for (int a = 0; a < Arrays; ++a) {
      held[a] = access.load(arrays[a]);
      held_arrays[a] = held[a].value;
    }
    FUSEDSTEP_UNROLL_ON_DEVICE
    for (int i = 0; i < Pack::size; ++i) stream_value(rule, i, read.value, held_arrays);
    for (int a = 0; a < Arrays; ++a) access.store(arrays[a], held[a]);
  }
};
#endif

}  // namespace fusedstep::detail
