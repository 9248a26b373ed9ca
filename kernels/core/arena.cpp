#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/chunks.hpp>

namespace fusedstep {

Arena::Arena(const Executor& executor, const std::string& label,
             std::span<const std::int64_t> sizes) {
  detail::require_valid_sizes(sizes);
  std::int64_t total = 0;
  for (const std::int64_t size : sizes) total += padded(size);
  buffer_ = Buffer(executor, label, total * std::int64_t{sizeof(float)});

  auto* next = buffer_.as<float>();
  for (const std::int64_t size : sizes) {
    tensors_.emplace_back(next, size);
    next += padded(size);
  }
}

}  // namespace fusedstep
