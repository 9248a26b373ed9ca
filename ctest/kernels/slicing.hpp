#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/core/parameter_info.hpp>

namespace fusedstep::test {

/// Cuts a flat parameter into `count` slices at random multiples of `alignment`, and shuffles them.
/// Some may be empty.
inline std::vector<ParameterInfo> random_slices(std::int64_t index, std::int64_t size, int count,
                                                std::int64_t alignment, Random& random) {
  std::vector<std::int64_t> cuts(count + 1, size);
  cuts[0] = 0;
  for (int i = 1; i < count; ++i) cuts[i] = random.below(size / alignment + 1) * alignment;
  std::ranges::sort(cuts);
  std::vector<ParameterInfo> slices(count);
  for (int i = 0; i < count; ++i) {
    slices[i] = {.shape = {size}, .index = index, .offset = cuts[i], .size = cuts[i + 1] - cuts[i]};
    std::swap(slices[i], slices[random.below(i + 1)]);
  }
  return slices;
}

inline Tensor slice_of(const Tensor& whole, const ParameterInfo& slice) {
  return {static_cast<std::byte*>(whole.data()) + byte_size(whole.type(), slice.offset),
          whole.type(), slice.size};
}

/// Returns the finest cuts that docs/collectives.md allows for a codec.
inline std::int64_t slice_alignment(const CodecInfo& codec, const Encoding& encoding) {
  if (codec.is_elementwise) return 1;
  return encoding.block > 0 ? encoding.block : codec.block;
}

/// Returns settings with short, odd blocks and stochastic rounding, where a codec has them.
inline Encoding stochastic_encoding(const CodecInfo& codec) {
  return {.block = codec.has_block_length ? 45 : 0,
          .rounding = codec.has_rounding ? Rounding::stochastic : Rounding::nearest,
          .seed = 11,
          .exact_below = 1000};
}

}  // namespace fusedstep::test
