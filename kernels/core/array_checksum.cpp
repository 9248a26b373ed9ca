#include <cstring>

#include <fusedstep/kernels/core/array_checksum.hpp>

namespace fusedstep::detail {
namespace {

[[gnu::always_inline]] inline std::uint64_t sum_words(std::span<const std::byte> bytes,
                                                      std::int64_t offset) {
  constexpr std::uint32_t mask_step = 0x9e3779b1;
  constexpr std::uint32_t factor_step = 0x85ebca76;  // It is even, so the factor stays odd.
  const auto first = static_cast<std::uint32_t>(offset / 4 + 1);
  std::uint32_t mask = first * mask_step;
  std::uint32_t factor = first * factor_step + 1;
  std::uint64_t sum = 0;
  const std::size_t words = bytes.size() / 4;
  for (std::size_t i = 0; i < words; ++i, mask += mask_step, factor += factor_step) {
    std::uint32_t word = 0;
    std::memcpy(&word, &bytes[4 * i], 4);
    sum += std::uint64_t{word ^ mask} * factor;
  }
  if (bytes.size() % 4 == 0) return sum;
  std::uint32_t last = 0;
  std::memcpy(&last, &bytes[4 * words], bytes.size() % 4);
  return sum + std::uint64_t{last ^ mask} * factor;
}

#ifdef __x86_64__
/// Runs `sum_words` compiled for AVX2. With SSE2 alone, the checksum is slower than a fast disk.
[[gnu::target("avx2")]] std::uint64_t sum_words_avx2(std::span<const std::byte> bytes,
                                                     std::int64_t offset) {
  return sum_words(bytes, offset);
}
#endif

}  // namespace

std::uint64_t array_checksum(std::span<const std::byte> bytes, std::int64_t offset) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return sum_words_avx2(bytes, offset);
#endif
  return sum_words(bytes, offset);
}

}  // namespace fusedstep::detail
