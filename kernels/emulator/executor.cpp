// This file is compiled in one unit with the emulated build of all kernels. The library refers to
// those only weakly (see launch.hpp), so it is the call of `emulated_gpu` that links them.
#include <vector>

#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/launcher.hpp>
#include <fusedstep/kernels/core/upload_ring.hpp>
#include <fusedstep/kernels/emulator/gpu.hpp>

namespace fusedstep {
namespace detail::emulator {
namespace {

class EmulatedEvent final : public StreamEvent {
 public:
  void record(DeviceLauncher& /*stream*/) override {
    forbid_during_capture("recording an event for the host");
    ++pending_;
    enqueue([this] {
      --pending_;
      return true;
    });
  }

  void wait() override {
    wait_until([this] { return pending_ == 0; });
  }

 private:
  int pending_ = 0;
};

class EmulatedLauncher final : public DeviceLauncher {
 public:
  EmulatedLauncher() : DeviceLauncher(std::make_shared<UploadRing>()) {
    DeviceMemory::is_emulated = &owns;
  }

  std::string_view name() const override { return "EmulatedGpu"; }
  Backend backend() const override { return Backend::emulated; }
  int concurrency() const override { return any_host_executor().concurrency(); }
  void fence() override { wait(); }
  bool can_reach(const void* address) const override { return owns(address); }
  /// The cache is small, so that an emulated benchmark can afford to flush it.
  std::int64_t cache_bytes() const override { return 16 << 10; }

  std::shared_ptr<std::byte> allocate(const std::string& label, std::size_t bytes) override {
    return emulator::allocate(label, bytes);
  }

  bool is_capturing() const override { return emulator::is_capturing(); }

  std::shared_ptr<std::byte> allocate_during_capture(const std::string& label, std::size_t bytes,
                                                     const void* contents) override {
    std::shared_ptr<std::byte> memory = allocate_relaxed(label, bytes);
    const std::vector<std::byte> zeros(contents == nullptr ? bytes : 0);
    if (bytes > 0) copy(memory.get(), contents == nullptr ? zeros.data() : contents, bytes);
    return memory;
  }

  std::shared_ptr<std::byte> allocate_pinned(std::size_t bytes) override {
    forbid_during_capture("allocating pinned memory");
    return {new std::byte[bytes], [](const std::byte* freed) {
              wait_before_freeing();
              delete[] freed;
            }};
  }

  void copy_in_order(void* to, const void* from, std::size_t bytes) override {
    enqueue([=] {
      copy(to, from, bytes);
      return true;
    });
  }

  std::unique_ptr<StreamEvent> make_event() override { return std::make_unique<EmulatedEvent>(); }
};

}  // namespace
}  // namespace detail::emulator

Executor Executor::emulated_gpu(const Tuning& tuning) {
#ifndef FUSEDSTEP_EMULATED_WARPS
  detail::refuse("this build has no emulated GPU; add emulated to FUSEDSTEP_BACKENDS");
#endif
  // It is never destroyed, since its stream may hold its events until the process ends.
  static const auto* const launcher = new std::shared_ptr<detail::DeviceLauncher>(
      std::make_shared<detail::emulator::EmulatedLauncher>());
  return {*launcher, tuning};
}

}  // namespace fusedstep
