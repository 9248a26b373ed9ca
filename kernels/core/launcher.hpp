#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <fusedstep/kernels/core/executor.hpp>

// A launcher is the runtime behind an `Executor`. It has the threads or the stream on which kernels
// run, and it allocates their memory. `kernels/runtime/` has the launchers for Kokkos, OpenMP and
// CUDA, and `kernels/emulator/` that of the emulated GPU. Nothing else depends on those runtimes.
namespace fusedstep::detail {

/// What all launchers offer. Each function does what that of `Executor` with the same name does.
class Launcher {
 public:
  virtual ~Launcher() = default;

  virtual std::string_view name() const = 0;
  virtual int concurrency() const = 0;
  virtual void fence() = 0;
  /// Returns uninitialised memory for kernels. Profilers may show it under `label`.
  virtual std::shared_ptr<std::byte> allocate(const std::string& label, std::size_t bytes) = 0;
};

/// Runs kernels on the threads of a CPU.
class HostLauncher : public Launcher {
 public:
  /// A loop whose iterations are independent. Iteration i is `call(context, i)`.
  struct Loop {
    const char* label;
    std::int64_t count;
    void (*call)(const void* context, std::int64_t index);
    const void* context;
  };

  /// Runs a loop with the runtime's default schedule, and waits for it.
  virtual void parallel_for(const Loop& loop) = 0;
  /// Runs iteration i on thread i, and waits. There are at most `concurrency()` iterations.
  virtual void run_on_threads(const Loop& loop) = 0;
  /// Returns whether a profiler is loaded, which sees only the work that the two above are given.
  virtual bool is_profiled() const = 0;
};

class DeviceLauncher;
class UploadRing;

/// A position in a stream that the host can wait for, such as a CUDA event.
class StreamEvent {
 public:
  virtual ~StreamEvent() = default;

  /// Moves the event behind all that has been enqueued on a stream of its device.
  virtual void record(DeviceLauncher& stream) = 0;
  /// Waits until the stream has passed the event. It returns at once if none has been recorded.
  virtual void wait() = 0;
};

/// Runs kernels on a stream of a GPU. kernels/core/device.hpp describes the functions of the same
/// names.
class DeviceLauncher : public Launcher {
 public:
  /// Launchers for the streams of one GPU may have the same `uploads`.
  explicit DeviceLauncher(std::shared_ptr<UploadRing> uploads) : uploads_(std::move(uploads)) {}

  /// Returns the build of the kernels that this launcher runs.
  virtual Backend backend() const = 0;
  virtual bool can_reach(const void* address) const = 0;
  virtual std::int64_t cache_bytes() const = 0;
  virtual std::shared_ptr<std::byte> allocate_pinned(std::size_t bytes) = 0;
  virtual void copy_in_order(void* to, const void* from, std::size_t bytes) = 0;
  virtual std::unique_ptr<StreamEvent> make_event() = 0;
  virtual bool is_capturing() const { return false; }
  /// Allocates while the stream is being captured, and adds nothing to the graph. On return the
  /// memory holds `contents`, which are in host memory, or zeros if that is null.
  virtual std::shared_ptr<std::byte> allocate_during_capture(const std::string& label,
                                                             std::size_t bytes,
                                                             const void* contents);

  /// Returns the GPU's number in CUDA, or -1 if it is not CUDA's.
  virtual int cuda_device() const { return -1; }
  virtual CUstream_st* cuda_stream() const { return nullptr; }
  /// Makes a GPU the calling thread's current CUDA device, and returns the one that was.
  virtual int exchange_cuda_device(int device) const { return device; }

  UploadRing& uploads() { return *uploads_; }
  /// Returns a number that no other launcher of this process has had.
  std::uint64_t id() const { return id_; }

 private:
  static inline std::atomic<std::uint64_t> launchers_made = 0;

  std::uint64_t id_ = ++launchers_made;
  std::shared_ptr<UploadRing> uploads_;
};

/// Returns the launcher of an executor whose `on_host()` is true.
inline HostLauncher& host_launcher(const Executor& executor) {
  return static_cast<HostLauncher&>(executor.launcher());
}

/// Returns the launcher of an executor whose `on_host()` is false.
inline DeviceLauncher& device_launcher(const Executor& executor) {
  return static_cast<DeviceLauncher&>(executor.launcher());
}

/// Tells memory that the host cannot touch by its address. A test is null until its kind of device
/// is in use, so that a program which only uses the CPU never starts CUDA.
struct DeviceMemory {
  using Test = bool (*)(const void* address);
  static inline std::atomic<Test> is_cudas = nullptr, is_emulated = nullptr;

  static bool holds(const void* address) {
    const Test cuda = is_cudas;
    const Test emulated = is_emulated;
    return (emulated != nullptr && emulated(address)) || (cuda != nullptr && cuda(address));
  }
};

/// Returns uninitialised host memory that starts on a cache line, and that no profiler sees.
std::shared_ptr<std::byte> allocate_on_host(std::size_t bytes);

}  // namespace fusedstep::detail
