#include <algorithm>

#include <fusedstep/kernels/core/chunks.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep::detail {

void require_valid_sizes(std::span<const std::int64_t> sizes) {
  constexpr std::int64_t max_values = std::int64_t{1} << 44;
  std::int64_t total = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] < 0) refuse("tensor ", i, " has the negative size ", sizes[i]);
    if (sizes[i] > max_values - total) refuse("tensor ", i, " takes the total past 2^44 values");
    total += sizes[i];
  }
}

std::vector<Chunk> split_into_chunks(std::span<const std::int64_t> sizes, std::int64_t length) {
  require_valid_sizes(sizes);
  std::vector<Chunk> chunks;
  for (std::size_t tensor = 0; tensor < sizes.size(); ++tensor) {
    for (std::int64_t offset = 0; offset < sizes[tensor]; offset += length) {
      chunks.push_back({offset, static_cast<std::int32_t>(tensor),
                        static_cast<std::int32_t>(std::min(length, sizes[tensor] - offset))});
    }
  }
  return chunks;
}

std::vector<std::int64_t> running_cost(std::span<const Chunk> chunks) {
  constexpr std::int64_t set_up_cost = 32;
  std::vector<std::int64_t> cost{0};
  cost.reserve(chunks.size() + 1);
  for (const Chunk& chunk : chunks) cost.push_back(cost.back() + chunk.count + set_up_cost);
  return cost;
}

}  // namespace fusedstep::detail
