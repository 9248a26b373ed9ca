#pragma once

#include <fusedstep/kernels/codec/block.hpp>

namespace fusedstep::detail {

/// Sends the values without compression.
struct ExactCodec : BlockCodec {
  static constexpr const char* name = "exact";
  static constexpr int block = 1024;
  static constexpr bool lossy = false, is_elementwise = true;
  static constexpr int cached_rows = 16;

  template <class Real>
  static int wire_bytes(int count) {
    return count * int{sizeof(Real)};
  }

  template <class Block>
  FUSEDSTEP_INLINE static void encode(const Block& values, std::byte* wire) {
    values.stream([&](int row, const auto& x) FUSEDSTEP_INLINE_LAMBDA {
      values.rows.store(reinterpret_cast<typename Block::Real*>(wire), row, values.count, x);
    });
  }

  template <class Rows>
  FUSEDSTEP_INLINE static typename Rows::Row decode(Rows rows, int count, const std::byte* wire,
                                                    int row) {
    return rows.load(reinterpret_cast<const typename Rows::Real*>(wire), row, count);
  }
};

}  // namespace fusedstep::detail
