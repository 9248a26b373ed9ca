#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/scalar.hpp>
#include <fusedstep/kernels/launch/launch.hpp>

namespace fusedstep::detail {

/// The arguments of the kernel that zeroes an array. Each item is one chunk of it.
struct FillZeroArgs {
  std::uint32_t* words;
  std::int64_t size, chunk_size;
  std::uint32_t value = 0;  ///< It is zero except in `fill_words`.
};

/// Sets `size` words to `value`, in order with the executor's other kernels.
inline void fill_words(const Executor& executor, std::uint32_t* words, std::int64_t size,
                       std::uint32_t value) {
  const std::int64_t chunk_size = executor.on_host() ? 16384 : 1024;
  launch({.executor = executor, .label = "fusedstep::zero", .items = ceil_div(size, chunk_size)},
         FillZeroArgs{.words = words, .size = size, .chunk_size = chunk_size, .value = value});
}

/// Sets `size` words to zero, in order with the executor's other kernels.
inline void fill_zero(const Executor& executor, std::uint32_t* words, std::int64_t size) {
  fill_words(executor, words, size, 0);
}

}  // namespace fusedstep::detail
