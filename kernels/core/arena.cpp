#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/chunks.hpp>

namespace fusedstep {

namespace {

/// Rounds the size of a tensor up to whole cache lines.
std::int64_t padded_bytes(DataType type, std::int64_t size) {
  return (byte_size(type, size) + 63) / 64 * 64;
}

}  // namespace

std::int64_t Arena::padded(std::int64_t size, DataType type) {
  return padded_bytes(type, size) / byte_size(type, 1);
}

Arena::Arena(const Executor& executor, const std::string& label,
             std::span<const std::int64_t> sizes, DataType type)
    : type_(type) {
  detail::require_valid_sizes(sizes);

  std::int64_t total = 0;
  for (const std::int64_t size : sizes) total += padded_bytes(type, size);
  buffer_ = Buffer(executor, label, total);

  auto* next = buffer_.as<std::byte>();
  for (const std::int64_t size : sizes) {
    tensors_.emplace_back(next, type, size);
    next += padded_bytes(type, size);
  }
}

}  // namespace fusedstep
