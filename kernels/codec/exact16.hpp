#pragma once

#include <fusedstep/kernels/codec/block.hpp>
#include <fusedstep/kernels/codec/tensor_values.hpp>

namespace fusedstep::detail {

/// Takes the place of `ExactCodec` where all tensors have one 16-bit type, and sends two bytes a
/// value. That loses nothing: a source already has that type, and a sum is rounded to it in the end
/// anyway. Unlike the codecs `bf16` and `f16`, it keeps infinities and has no residuals. It is not
/// a row of `Codecs`, since no option names it.
template <class Half>
struct Exact16Codec : BlockCodec {
  static constexpr bool lossy = false;
  static constexpr int cached_rows = 16;

  template <class Block>
  FUSEDSTEP_INLINE static void encode(const Block& values, std::byte* wire) {
    values.stream([&](int row, const auto& x) FUSEDSTEP_INLINE_LAMBDA {
      store_halves(values.rows, reinterpret_cast<std::uint16_t*>(wire), row, values.count,
                   narrow_row<Half>(x));
    });
  }

  template <class Rows>
  FUSEDSTEP_INLINE static typename Rows::Row decode(Rows rows, int count, const std::byte* wire,
                                                    int row) {
    return widen_row<Half>(
        load_halves(rows, reinterpret_cast<const std::uint16_t*>(wire), row, count));
  }
};

/// Stands in for an `Exact16Codec` where a tensor is encoded, or one message is decoded. The bits
/// are then only copied, whichever of the two types they have.
struct CopyHalves {};

/// Copies `count` 16-bit values, or writes zeros if `from` is null.
template <class Rows>
FUSEDSTEP_INLINE void copy_halves(Rows rows, const std::uint16_t* from, std::uint16_t* to,
                                  int count, bool non_temporal = false) {
  const int readable = from != nullptr ? count : 0;
  const auto load = [&](int row)
                        FUSEDSTEP_INLINE_LAMBDA { return load_halves(rows, from, row, readable); };
  stream_rows(
      count,
      [&](int first) FUSEDSTEP_INLINE_LAMBDA { return make_batch<Rows::batch>(first, load); },
      [&](int row, const auto& codes)
          FUSEDSTEP_INLINE_LAMBDA { store_halves(rows, to, row, count, codes, non_temporal); });
}

/// Returns whether a launch is for the uncompressed tensors of a layout that sends them in 16 bits.
FUSEDSTEP_INLINE bool is_exact16(const PieceRun& run) {
  return run.codec == 0 && !run.raw && is_16_bit(run.wire_type);
}

/// Calls `visitor.operator()<Codec>()` with the `Exact16Codec` of such a launch.
template <class Visitor>
void visit_exact16(const PieceRun& run, const Visitor& visitor) {
  if (run.wire_type == DataType::bf16) return visitor.template operator()<Exact16Codec<Bf16>>();
  visitor.template operator()<Exact16Codec<F16>>();
}

}  // namespace fusedstep::detail
