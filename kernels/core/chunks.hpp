#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace fusedstep::detail {

/// Consecutive values of one tensor: the unit of work of every kernel.
struct alignas(16) Chunk {
  std::int64_t offset;
  std::int32_t tensor;
  std::int32_t count;
};

/// Whether a step over such tensors has pushed its first values out of any cache by its end.
bool outgrows_caches(std::span<const std::int64_t> sizes);

/// Refuses a negative size, and a total whose bytes would overflow.
void require_valid_sizes(std::span<const std::int64_t> sizes);

/// Cuts each tensor, from its start, into chunks of `length` values. The last may be short.
std::vector<Chunk> split_into_chunks(std::span<const std::int64_t> sizes, std::int64_t length);

/// For `Work::cost_before`: running totals of the values in the chunks, plus their set-up.
std::vector<std::int64_t> running_cost(std::span<const Chunk> chunks);

}  // namespace fusedstep::detail
