#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/chunks.hpp>

namespace fusedstep {

Arena::Arena(const Executor& executor, const std::string& label,
             std::span<const std::int64_t> sizes, DataType type) {
  detail::require_valid_sizes(sizes);
  const auto room = [&](std::int64_t size) { return (byte_size(type, size) + 63) / 64 * 64; };
  std::int64_t total = 0;
  for (const std::int64_t size : sizes) total += room(size);
  buffer_ = Buffer(executor, label, total);

  auto* next = buffer_.as<std::byte>();
  for (const std::int64_t size : sizes) {
    tensors_.emplace_back(next, type, size);
    next += room(size);
  }
}

}  // namespace fusedstep
