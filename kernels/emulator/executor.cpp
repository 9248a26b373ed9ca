// This file is compiled in one unit with the emulated build of all kernels. The library refers to
// those only weakly (see launch.hpp), so it is the call of `emulated_gpu` that links them.
#include <vector>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/software_device.hpp>
#include <fusedstep/kernels/emulator/gpu.hpp>

namespace fusedstep {
namespace detail::emulator {
namespace {

class EmulatedDevice final : public SoftwareDevice {
 public:
  std::string_view name() const override { return "EmulatedGpu"; }
  bool owns(const void* address) const override { return emulator::owns(address); }
  /// The cache is small, so that an emulated benchmark can afford to flush it.
  std::int64_t cache_bytes() const override { return 16 << 10; }

  std::shared_ptr<std::byte> allocate(const std::string& label, std::size_t bytes) override {
    return emulator::allocate(label, bytes);
  }

  std::shared_ptr<std::byte> allocate_pinned(std::size_t bytes) override {
    return {new std::byte[bytes], [](const std::byte* freed) {
              wait_before_freeing();
              delete[] freed;
            }};
  }

  void upload(void* to, const void* from, std::size_t bytes) override {
    const auto* const first = static_cast<const std::byte*>(from);
    enqueue([to, staged = std::vector(first, first + bytes)] {
      copy(to, staged.data(), staged.size());
      return true;
    });
  }

  void copy_in_order(void* to, const void* from, std::size_t bytes) override {
    enqueue([=] {
      copy(to, from, bytes);
      return true;
    });
  }

  void fence() override { wait(); }
};

}  // namespace
}  // namespace detail::emulator

Executor Executor::emulated_gpu(const Tuning& tuning) {
#ifndef FUSEDSTEP_EMULATED_WARPS
  detail::refuse("this build has no emulated GPU; add emulated to FUSEDSTEP_BACKENDS");
#endif
  static detail::emulator::EmulatedDevice device;
  return on_software_device(device, tuning);
}

}  // namespace fusedstep
