#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <fusedstep/kernels/core/simd.hpp>

/// What CUDA's `cudaStream_t` points to. It is declared here, so that this header needs no CUDA.
struct CUstream_st;

namespace fusedstep {

/// Settings that change how fast kernels run. None of them changes a result.
///
/// On a CPU, `simd`, `threads`, `prefetch_bytes` and `streaming_stores` are by default chosen for
/// each kernel, by timing it on scratch memory for a few milliseconds when it is first planned. Any
/// other value forces the choice.
struct Tuning {
  /// The value of `prefetch_bytes` that has it measured.
  static constexpr std::int64_t automatic = -1;

  /// The build of the kernels to run on a CPU: "auto" for the fastest of each kernel, or a name
  /// from `available_simd()`. A GPU accepts only "auto" and "portable".
  std::string simd = "auto";
  /// The number of values in one item of an optimizer's work. It is a multiple of 32, or 0 for the
  /// device's default: 16,384 on a CPU and 256 on a GPU.
  std::int64_t chunk_size = 0;
  /// The most host threads that the vector kernels use. With 0 they use all threads of the
  /// instance, or one if the work is so small that this is faster.
  std::int64_t threads = 0;
  /// How many bytes ahead an optimizer prefetches its arrays on a CPU, from 0 to 65,536, or
  /// `automatic`.
  std::int64_t prefetch_bytes = automatic;
  /// On a CPU, the number of threads that may work on one thread's partition of a launch, that
  /// thread included. On a GPU, the number of warps in each of an optimizer's thread blocks. It is
  /// from 1 to 8, or 0 for the device's default.
  std::int64_t team_size = 0;
  /// Whether a CPU writes results that it has not read with streaming (non-temporal) stores, which
  /// bypass the caches. By default it does so only for large results, and only if that is faster.
  std::optional<bool> streaming_stores = {};
};

namespace detail {
class Launcher;
class HostLauncher;
class DeviceLauncher;
inline constexpr int max_team_size = 8;
}  // namespace detail

/// Says where and how kernels run. It holds a `Tuning` and an instance, which is one of a Kokkos
/// execution space, the caller's OpenMP threads or a CUDA stream. All of them run the same kernel
/// bodies, and give the same bits. Copies are cheap, and refer to the same instance.
///
/// If Kokkos is initialised, an executor and every object that was given one must be destroyed
/// before `Kokkos::finalize`, like a Kokkos view.
class Executor {
 public:
  /// Wraps an execution space instance. The conversion is implicit, so an instance can be passed
  /// wherever an executor is expected.
  /// @param space An instance of `Kokkos::DefaultExecutionSpace` or of
  ///   `Kokkos::DefaultHostExecutionSpace`.
  /// @param tuning The speed settings. By default they suit the device.
  /// @throws std::invalid_argument if a setting is out of range, or names an instruction set that
  ///   this processor or build lacks.
  template <class ExecutionSpace, class = typename ExecutionSpace::scratch_memory_space>
  Executor(const ExecutionSpace& space, const Tuning& tuning = {});

  /// Returns an executor for the default instance of `Kokkos::DefaultHostExecutionSpace`. In a
  /// build without Kokkos it returns `openmp`.
  /// @param tuning The speed settings, as in the constructor.
  /// @throws std::logic_error if Kokkos has not been initialised.
  static Executor host(const Tuning& tuning = {});

  /// Returns an executor for the default instance of `Kokkos::DefaultExecutionSpace`, which is the
  /// GPU if Kokkos has a back end for one. In a build without Kokkos it returns `openmp`.
  /// @param tuning The speed settings, as in the constructor.
  /// @throws std::logic_error if Kokkos has not been initialised.
  static Executor preferred(const Tuning& tuning = {});

  /// Returns an executor for the caller's OpenMP threads, which needs no Kokkos. Each launch uses
  /// as many threads as a parallel region of the calling thread would get at that time.
  /// @param tuning The speed settings, as in the constructor.
  static Executor openmp(const Tuning& tuning = {});

  /// Returns an executor for a CUDA stream, which needs no Kokkos. All its work is ordered on that
  /// stream.
  /// @param stream A `cudaStream_t` of the calling thread's current GPU, which must exist while the
  ///   executor is used. Null is the default stream, which cannot be captured in a graph.
  /// @param tuning The speed settings, as in the constructor.
  /// @throws std::invalid_argument in a build without the CUDA launcher.
  /// @throws std::runtime_error if there is no driver or no GPU, or the build has no kernels for
  /// it.
  static Executor cuda(CUstream_st* stream = nullptr, const Tuning& tuning = {});

  /// Returns an executor that runs a GPU's kernels, stream and memory on the host, slowly, for
  /// tests. Its work starts only when the host waits for it. The host gets a segmentation fault if
  /// it touches a `Buffer` or an `Arena` of this executor.
  ///
  /// A program that calls this must link the CMake target `fusedstep::emulator`.
  /// @param tuning The speed settings, as in the constructor.
  static Executor emulated_gpu(const Tuning& tuning = {});

  /// Returns whether kernels run on the CPU, in memory that the caller can read directly.
  bool on_host() const { return on_host_; }
  /// Returns whether this executor came from `emulated_gpu`.
  bool is_emulated() const { return backend_ == detail::Backend::emulated; }
  /// Returns Kokkos's name for the execution space, such as "OpenMP" or "Cuda". The other
  /// instances are "PlainOpenMP", "PlainCuda" and "EmulatedGpu".
  std::string_view name() const;
  /// Returns the build of the kernels that runs, such as "avx2". On a GPU it is "portable". With
  /// "auto" it is the widest, and `choices()` of an optimizer or a codec names each kernel's own.
  std::string_view simd() const { return detail::to_string(backend_); }
  /// Returns the number of values in one item of an optimizer's work. It is never 0.
  std::int64_t chunk_size() const { return tuning_.chunk_size; }
  /// Returns the settings as they were given, except that a chunk size of 0 has been resolved.
  const Tuning& tuning() const { return tuning_; }
  /// Returns the number of threads that the instance can run at once.
  int concurrency() const;

  /// Returns an executor for the same instance with another chunk size.
  /// @param chunk_size A multiple of 32, or 0 for the device's default.
  /// @throws std::invalid_argument if it is neither.
  Executor with_chunk_size(std::int64_t chunk_size) const;

  /// Returns whether this executor's kernels can read and write some memory.
  /// @param address Any address within that memory.
  bool can_reach(const void* address) const;

  /// Waits until all work on this instance has finished.
  /// @throws std::runtime_error if an NCCL transport had to abort some of that work.
  /// @throws std::logic_error while the stream is being captured in a CUDA graph. So do `upload`
  ///   and `download`.
  void fence() const;

  /// Copies from the host to the executor's memory, after the kernels launched so far.
  /// @param to The destination, in the executor's memory.
  /// @param from The source, in host memory. The caller may reuse it as soon as this returns.
  /// @param bytes The number of bytes to copy.
  void upload(void* to, const void* from, std::size_t bytes) const;

  /// Copies from the executor's memory to the host, after the kernels launched so far, and waits
  /// for the copy.
  /// @param to The destination, in host memory.
  /// @param from The source, in the executor's memory.
  /// @param bytes The number of bytes to copy.
  /// @throws std::runtime_error as `fence` does.
  void download(void* to, const void* from, std::size_t bytes) const;

  /// Wraps one of the library's own launchers for a CPU.
  /// @param launcher The launcher.
  /// @param tuning The speed settings, as in the first constructor.
  Executor(std::shared_ptr<detail::HostLauncher> launcher, const Tuning& tuning);
  /// Wraps one of the library's own launchers for a GPU.
  /// @param launcher The launcher.
  /// @param tuning The speed settings, as in the first constructor.
  Executor(const std::shared_ptr<detail::DeviceLauncher>& launcher, const Tuning& tuning);
  /// Returns the runtime behind the instance, for the library's own launches.
  detail::Launcher& launcher() const { return *launcher_; }
  /// Returns the build of the kernels, for the library's own launches.
  detail::Backend backend() const { return backend_; }
  /// Returns an executor for the same instance with other settings, for the library's own plans.
  /// @param tuning The speed settings, as in the constructor.
  Executor with_tuning(const Tuning& tuning) const;
  /// Returns a copy of a host executor for the library's own trials. What is planned on it measures
  /// nothing, and Kokkos's tools see none of its launches and allocations.
  Executor for_trials() const;
  /// Returns whether this executor came from `for_trials`.
  bool is_for_trials() const { return is_for_trials_; }

 private:
  std::shared_ptr<detail::Launcher> launcher_;
  bool on_host_;
  bool is_for_trials_ = false;
  detail::Backend backend_;
  Tuning tuning_;
};

}  // namespace fusedstep
