#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace fusedstep::detail {

/// A range of consecutive values of one tensor. It is one item of work for a kernel.
struct alignas(16) Chunk {
  std::int64_t offset;
  std::int32_t tensor;
  std::int32_t count;
};

/// Throws `std::invalid_argument` if a size is negative, or the total exceeds 2^44 values.
void require_valid_sizes(std::span<const std::int64_t> sizes);

/// Cuts each tensor, from its start, into chunks of `length` values. The last may be short.
std::vector<Chunk> split_into_chunks(std::span<const std::int64_t> sizes, std::int64_t length);

/// Returns the prefix sums of the chunks' costs, for `Work::cost_before`. A chunk costs its number
/// of values plus a constant.
std::vector<std::int64_t> running_cost(std::span<const Chunk> chunks);

}  // namespace fusedstep::detail
