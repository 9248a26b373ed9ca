#include <cstring>
#include <new>
#include <tuple>
#include <utility>

#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/core/launcher.hpp>
#include <fusedstep/kernels/core/upload_ring.hpp>

namespace fusedstep {
namespace {

constexpr std::int64_t host_chunk_size = 16384;
constexpr std::int64_t device_chunk_size = 256;
constexpr std::int64_t max_chunk_size = 1 << 30;

std::int64_t choose_chunk_size(std::int64_t wanted, bool on_host) {
  if (wanted == 0) return on_host ? host_chunk_size : device_chunk_size;
  if (wanted < 0 || wanted % 32 != 0 || wanted > max_chunk_size) {
    detail::refuse("chunk size ", wanted, " is not a multiple of 32 from 32 to ", max_chunk_size);
  }
  return wanted;
}

Tuning validated_tuning(Tuning tuning, bool on_host) {
  const std::int64_t prefetch =
      tuning.prefetch_bytes == Tuning::automatic ? 0 : tuning.prefetch_bytes;
  for (const auto& [name, value, most] : {std::tuple{"threads", tuning.threads, 65536},
                                          {"prefetch", prefetch, 65536},
                                          {"team size", tuning.team_size, detail::max_team_size}}) {
    if (value < 0 || value > most) detail::refuse(name, ' ', value, " is not from 0 to ", most);
  }
  tuning.chunk_size = choose_chunk_size(tuning.chunk_size, on_host);
  return tuning;
}

void require_no_instruction_set(const std::string& simd) {
  if (simd != "auto" && simd != "portable")
    detail::refuse("simd '", simd, "' does not apply to a GPU; choose from auto, portable");
}

}  // namespace

Executor::Executor(std::shared_ptr<detail::HostLauncher> launcher, const Tuning& tuning)
    : launcher_(std::move(launcher)),
      on_host_(true),
      backend_(detail::select_backend(tuning.simd)),
      tuning_(validated_tuning(tuning, on_host_)) {}

Executor::Executor(const std::shared_ptr<detail::DeviceLauncher>& launcher, const Tuning& tuning)
    : launcher_(launcher),
      on_host_(false),
      backend_(launcher->backend()),
      tuning_(validated_tuning(tuning, on_host_)) {
  require_no_instruction_set(tuning.simd);
}

Executor Executor::with_chunk_size(std::int64_t chunk_size) const {
  Executor copy = *this;
  copy.tuning_.chunk_size = choose_chunk_size(chunk_size, on_host_);
  return copy;
}

Executor Executor::with_tuning(const Tuning& tuning) const {
  Executor copy = *this;
  if (on_host_) {
    copy.backend_ = detail::select_backend(tuning.simd);
  } else {
    require_no_instruction_set(tuning.simd);
  }
  copy.tuning_ = validated_tuning(tuning, on_host_);
  return copy;
}

Executor Executor::for_trials() const {
  Executor copy = *this;
  copy.is_for_trials_ = true;
  return copy;
}

std::string_view Executor::name() const { return launcher_->name(); }

int Executor::concurrency() const { return launcher_->concurrency(); }

bool Executor::can_reach(const void* address) const {
  return on_host_ ? !detail::DeviceMemory::holds(address)
                  : detail::device_launcher(*this).can_reach(address);
}

void Executor::fence() const {
  detail::require_not_capturing(*this, "a wait for the GPU, as in reading a result or a state,");
  launcher_->fence();
  if (!on_host_) detail::FenceCheck::run_all();
}

void Executor::upload(void* to, const void* from, std::size_t bytes) const {
  if (bytes == 0) return;
  if (on_host_) {
    std::memcpy(to, from, bytes);
    return;
  }
  detail::require_not_capturing(*this, "a copy from the host, as in setting a scale or a state,");
  detail::DeviceLauncher& device = detail::device_launcher(*this);
  device.uploads().upload(device, to, from, bytes);
}

void Executor::download(void* to, const void* from, std::size_t bytes) const {
  detail::require_not_capturing(*this, "a copy to the host, as in reading a result or a state,");
  detail::copy_in_order(*this, to, from, bytes);
  if (!on_host_ && bytes > 0) fence();
}

std::shared_ptr<std::byte> detail::allocate_on_host(std::size_t bytes) {
  constexpr std::align_val_t cache_line{64};
  return {static_cast<std::byte*>(::operator new(bytes, cache_line)),
          [=](std::byte* freed) { ::operator delete(freed, cache_line); }};
}

std::shared_ptr<std::byte> detail::allocate(const Executor& executor, const std::string& label,
                                            std::size_t bytes) {
  if (is_capturing(executor))
    return device_launcher(executor).allocate_during_capture(label, bytes, nullptr);
  return executor.is_for_trials() ? allocate_on_host(bytes)
                                  : executor.launcher().allocate(label, bytes);
}

}  // namespace fusedstep
