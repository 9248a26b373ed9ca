#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace fusedstep::detail {

/// The memory and the stream of a device that Kokkos does not drive. The emulated GPU implements
/// this in a library of its own, so that other programs do not link its code.
class SoftwareDevice {
 public:
  virtual ~SoftwareDevice() = default;

  virtual std::string_view name() const = 0;
  /// Returns whether `address` lies in memory that `allocate` returned.
  virtual bool owns(const void* address) const = 0;

  // Each of these does for this device what the function of the same name does for a real one:
  // see executor.hpp, buffer.hpp and device.hpp.
  virtual std::int64_t cache_bytes() const = 0;
  virtual std::shared_ptr<std::byte> allocate(const std::string& label, std::size_t bytes) = 0;
  virtual std::shared_ptr<std::byte> allocate_pinned(std::size_t bytes) = 0;
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void copy_in_order(void* to, const void* from, std::size_t bytes) = 0;
  virtual void fence() = 0;

  /// The process's one such device. It is null until an executor has been made for it.
  static inline std::atomic<SoftwareDevice*> instance = nullptr;
};

/// Returns the device behind an executor whose `is_emulated()` is true.
inline SoftwareDevice& software_device() { return *SoftwareDevice::instance; }

}  // namespace fusedstep::detail
