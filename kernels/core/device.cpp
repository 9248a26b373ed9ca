#include <cstring>
#include <mutex>
#include <stdexcept>
#include <utility>

#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/launcher.hpp>

namespace fusedstep::detail {
namespace {

struct FenceChecks {
  std::mutex mutex;
  std::list<std::function<void()>> all;
};

/// The list is never destroyed, since a check may belong to an object that is static too.
FenceChecks& fence_checks() {
  static auto* const checks = new FenceChecks;
  return *checks;
}

}  // namespace

bool has_cuda() {
#ifdef FUSEDSTEP_HAS_CUDA_RUNTIME
  return true;
#else
  return false;
#endif
}

bool is_cuda(const Executor& executor) {
  return !executor.on_host() && device_launcher(executor).cuda_device() >= 0;
}

CUstream_st* cuda_stream(const Executor& executor) {
  return executor.on_host() ? nullptr : device_launcher(executor).cuda_stream();
}

bool is_capturing(const Executor& executor) {
  return !executor.on_host() && device_launcher(executor).is_capturing();
}

void refuse_capture(const char* what) {
  throw std::logic_error(std::string(what) + " cannot be captured in a CUDA graph");
}

const Executor& require_not_capturing(const Executor& executor, const char* what) {
  if (is_capturing(executor)) refuse_capture(what);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): for the initialisers of members
  return executor;
}

std::shared_ptr<std::byte> DeviceLauncher::allocate_during_capture(const std::string& /*label*/,
                                                                   std::size_t /*bytes*/,
                                                                   const void* /*contents*/) {
  refuse_capture("work on this device");
}

void make_current(const Executor& executor) {
  if (!is_cuda(executor)) return;
  const DeviceLauncher& launcher = device_launcher(executor);
  launcher.exchange_cuda_device(launcher.cuda_device());
}

CurrentDevice::CurrentDevice(const Executor& executor) {
  if (!is_cuda(executor)) return;
  launcher_ = &device_launcher(executor);
  before_ = launcher_->exchange_cuda_device(launcher_->cuda_device());
}

CurrentDevice::~CurrentDevice() {
  if (launcher_ != nullptr) launcher_->exchange_cuda_device(before_);
}

std::int64_t cache_bytes(const Executor& executor) {
  return device_launcher(executor).cache_bytes();
}

std::shared_ptr<std::byte> allocate_pinned(const Executor& executor, std::size_t bytes) {
  return executor.on_host() ? allocate_on_host(bytes)
                            : device_launcher(executor).allocate_pinned(bytes);
}

void copy_in_order(const Executor& executor, void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  if (executor.on_host()) {
    std::memcpy(to, from, bytes);
  } else {
    device_launcher(executor).copy_in_order(to, from, bytes);
  }
}

FenceCheck::FenceCheck(std::function<void()> check) {
  const std::scoped_lock lock(fence_checks().mutex);
  place_ = fence_checks().all.insert(fence_checks().all.end(), std::move(check));
}

FenceCheck::~FenceCheck() {
  const std::scoped_lock lock(fence_checks().mutex);
  fence_checks().all.erase(place_);
}

void FenceCheck::run_all() {
  const std::scoped_lock lock(fence_checks().mutex);
  for (const auto& check : fence_checks().all) check();
}

}  // namespace fusedstep::detail
