#include <atomic>

#include <sys/mman.h>

#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/fill_zero.hpp>
#include <fusedstep/kernels/core/scalar.hpp>

namespace fusedstep {
namespace {

constexpr std::int64_t huge_page = 2 << 20;

/// Returns the offset within a huge page at which the next buffer starts. Arrays that a kernel
/// reads side by side need different offsets, or they compete for the same cache sets and memory
/// banks.
std::int64_t next_stagger() {
  static std::atomic<unsigned> buffers = 0;
  return static_cast<std::int64_t>(buffers++ % 8) * (32768 + 512 + 64);
}

}  // namespace

Buffer::Buffer(const Executor& executor, const std::string& label, std::int64_t bytes)
    : bytes_(bytes) {
  if (bytes < 0) detail::refuse("buffer '", label, "' has the negative size ", bytes);
  if (bytes == 0) return;
  const std::int64_t values = detail::ceil_div(bytes, sizeof(float));
  const std::size_t used = values * sizeof(float);
  if (executor.on_host() && bytes >= 2 * huge_page) {
    const std::int64_t stagger = next_stagger();
    const auto whole = detail::allocate(executor, label, used + huge_page + stagger);
    std::byte* const page =
        whole.get() + -reinterpret_cast<std::uintptr_t>(whole.get()) % huge_page;
#ifdef MADV_HUGEPAGE
    madvise(page, used + stagger, MADV_HUGEPAGE);  // If this fails, small pages work too.
#endif
    data_ = std::shared_ptr<std::byte>(whole, page + stagger);
  } else {
    data_ = detail::allocate(executor, label, used);
  }
  // Memory that is allocated during a capture is zeroed already, and no replay must do that again.
  if (detail::is_capturing(executor)) return;
  detail::fill_zero(executor, as<std::uint32_t>(), values);
}

}  // namespace fusedstep
