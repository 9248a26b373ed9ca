#pragma once

#include <string>
#include <vector>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/kernels/codec/codec_info.hpp>

namespace fusedstep::test {

inline std::int64_t random_block(Random& random) {
  constexpr std::int64_t lengths[] = {0,   0,   1,    7,    32,   100,    128,
                                      129, 784, 1024, 1025, 5000, 1 << 30};
  return lengths[random.below(std::ssize(lengths))];
}

inline Columns random_columns(const CodecInfo& codec, std::size_t tensors, Random& random) {
  Columns columns(codec.has_block_length && random.below(3) == 0 ? tensors : 0);
  for (std::int64_t& column : columns) column = random_block(random);
  return columns;
}

/// Returns random settings that are valid for a codec.
inline Encoding random_encoding(const CodecInfo& codec, Random& random) {
  Encoding encoding{.block = codec.has_block_length ? random_block(random) : 0,
                    .seed = static_cast<std::uint64_t>(random.below(INT64_MAX)),
                    .exact_below = random.below(3) == 0 ? 40 : 0};
  if (codec.has_sign_mode && random.below(2) == 0) encoding.sign_mode = SignMode::deviation;
  if (codec.has_rounding && random.below(2) == 0) encoding.rounding = Rounding::stochastic;
  return encoding;
}

template <class Real>
inline constexpr DataType type_of = sizeof(Real) == sizeof(double) ? DataType::f64 : DataType::f32;

/// Returns random values. They are divided by 3, so that a double uses its whole mantissa.
template <class Real>
std::vector<Real> random_reals(std::int64_t count, Random& random) {
  std::vector<Real> reals;
  for (const float x : random.values(count))
    reals.push_back(static_cast<Real>(static_cast<double>(x) / 3));
  return reals;
}

}  // namespace fusedstep::test
