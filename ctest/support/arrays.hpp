#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include <gtest/gtest.h>

#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/core/tensor.hpp>
#include <fusedstep/reference/core/array.hpp>
#include <fusedstep/reference/values.hpp>

namespace fusedstep::test {

using reference::Array;
using reference::array_of;
using reference::Values;

/// Owns tensors for a test. Each has its own allocation, with guard values on both sides that show
/// a write out of bounds.
class Arrays {
 public:
  explicit Arrays(Executor executor) : executor_(std::move(executor)) {}

  /// Returns a copy of `values` that starts `offset` values past an aligned address.
  Tensor add(const Values& values, std::int64_t offset = 0);
  Tensor add_array(const Array& array, std::int64_t offset = 0);
  Tensor add_as(DataType type, const Values& values, std::int64_t offset = 0) {
    return add_array(array_of(values, type), offset);
  }
  /// Returns the values of a tensor of any floating-point type.
  Values read(const Tensor& tensor) const;
  Array stored(const Tensor& tensor) const;
  void write(const Tensor& tensor, const Values& values) const;
  testing::AssertionResult guards_intact() const;

 private:
  Executor executor_;
  std::vector<Buffer> buffers_;
  std::vector<std::span<std::byte>> guards_;
};

/// A seeded generator of test inputs, which gives the same values in every process.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::int64_t below(std::int64_t bound) { return static_cast<std::int64_t>(engine_() % bound); }
  /// Returns values of both signs and many magnitudes, with some zeros and subnormals.
  Values values(std::int64_t count);

 private:
  std::mt19937_64 engine_;
};

testing::AssertionResult same_bits(const Values& found, const Values& expected);
/// Compares the bits of two arrays, except that any NaN equals any other.
testing::AssertionResult same_array(Array found, Array expected);

}  // namespace fusedstep::test
