#include <algorithm>
#include <cstring>
#include <random>
#include <utility>

#include <fusedstep/kernels/core/processor.hpp>
#include <fusedstep/kernels/core/scalar.hpp>
#include <fusedstep/kernels/core/scratch.hpp>

namespace fusedstep::detail {
namespace {

std::int64_t in_whole_lines(std::int64_t bytes) { return ceil_div(bytes, 64) * 64; }

}  // namespace

Scratch::Scratch(Executor executor, std::vector<std::int64_t> sizes, bool is_cold)
    : executor_(std::move(executor)), sizes_(std::move(sizes)), is_cold_(is_cold) {}

std::span<std::byte> Scratch::bytes(std::int64_t count) {
  if (next_ < arrays_.size()) {
    std::ranges::fill(arrays_[next_], std::byte{});
    return arrays_[next_++];
  }
  // The gap keeps arrays that are read side by side out of each other's cache sets.
  constexpr std::int64_t gap = 512 + 64;
  constexpr std::int64_t smallest_with_huge_pages = 4 << 20;
  const std::int64_t needed = in_whole_lines(count) + gap;
  if (std::ssize(free_) < needed) {
    const std::int64_t size = std::max(needed, is_cold_ ? smallest_with_huge_pages : 0);
    const Buffer& buffer = buffers_.emplace_back(executor_, "fusedstep::scratch", size);
    free_ = {buffer.as<std::byte>(), static_cast<std::size_t>(size)};
  }
  arrays_.push_back(free_.first(count));
  free_ = free_.subspan(needed);
  return arrays_[next_++];
}

std::vector<Tensor> Scratch::zeros(DataType type) {
  std::int64_t total = 0;
  for (const std::int64_t size : sizes_) total += in_whole_lines(byte_size(type, size));
  std::byte* next = bytes(total).data();
  std::vector<Tensor> tensors;
  tensors.reserve(sizes_.size());
  for (const std::int64_t size : sizes_)
    next += in_whole_lines(tensors.emplace_back(next, type, size).bytes());
  return tensors;
}

std::vector<Tensor> Scratch::noise(DataType type) {
  std::vector<Tensor> tensors = zeros(type);
  const std::span<std::byte> array = arrays_[next_ - 1];
  std::mt19937_64 random(next_);
  for (std::size_t at = 0; at < array.size(); at += sizeof(std::uint64_t)) {
    // Each 16 bits are the top of a normal number in f16, bf16, f32 and f64 alike.
    const std::uint64_t word = 0x3c00'3c00'3c00'3c00 | (random() & 0x81ff'81ff'81ff'81ff);
    std::memcpy(&array[at], &word, sizeof(word));
  }
  return tensors;
}

void Scratch::evict_if_cold() const {
  if (!is_cold_) return;
  for (const std::span<std::byte> array : arrays_) evict_from_caches(array);
}

}  // namespace fusedstep::detail
