#pragma once

#include <cstddef>

#include <fusedstep/kernels/launch/wave.hpp>

namespace fusedstep::detail {

/// The values themselves.
struct ExactCodec {
  static constexpr const char* name = "exact";
  static constexpr int block = max_block;
  static constexpr bool lossy = false;

  static int wire_bytes(int count) { return count * int{sizeof(float)}; }

  template <class Wave, class Source>
  FUSEDSTEP_INLINE static void encode(Wave wave, int count, const Source& source,
                                      float* /*residual*/, std::byte* wire) {
    store_rows(wave, reinterpret_cast<float*>(wire), count, [&](int first) FUSEDSTEP_INLINE_LAMBDA {
      source.prefetch(first + block / lanes);
      return source(first);
    });
  }

  template <class Wave>
  FUSEDSTEP_INLINE static typename Wave::Row decode(Wave wave, int count, const std::byte* wire,
                                                    int row) {
    return wave.load(reinterpret_cast<const float*>(wire), row, count);
  }
};

}  // namespace fusedstep::detail
