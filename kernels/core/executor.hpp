#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <fusedstep/kernels/core/simd.hpp>

namespace fusedstep {

/// Settings that change speed and never a result.
struct Tuning {
  /// "auto", "portable" for the plain Kokkos kernels, or one of `available_simd()`.
  std::string simd = "auto";
  /// Values in one piece of an optimizer's work: a multiple of 32, or 0 to suit the device.
  std::int64_t chunk_size = 0;
  /// The most host threads that the vector kernels use, or 0 for all of the instance's.
  std::int64_t threads = 0;
  /// How far ahead of itself an optimizer asks a CPU for its arrays, up to 65,536.
  std::int64_t prefetch_bytes = 384;
  /// From 1 to 8, or 0 to suit the device. On a CPU, so many threads can take over parts of one's
  /// share. On a GPU, an optimizer's blocks have so many warps.
  std::int64_t team_size = 0;
};

namespace detail {
struct Space;
inline constexpr int max_team_size = 8;
}  // namespace detail

/// Where and how kernels run: a Kokkos execution space instance, with its type erased.
/// Like a Kokkos view, it and all that is built on it must end before `Kokkos::finalize`.
class Executor {
 public:
  /// Takes an instance of `Kokkos::DefaultExecutionSpace` or `Kokkos::DefaultHostExecutionSpace`.
  template <class ExecutionSpace, class = typename ExecutionSpace::scratch_memory_space>
  Executor(const ExecutionSpace& space, const Tuning& tuning = {});

  /// The default instance of `Kokkos::DefaultHostExecutionSpace`.
  static Executor host(const Tuning& tuning = {});
  /// The default instance of `Kokkos::DefaultExecutionSpace`: the GPU, where Kokkos has one.
  static Executor preferred(const Tuning& tuning = {});
  /// For tests: a GPU's kernels, stream and memory, slowly, on the host. Work starts only when it
  /// is waited for, and touching its memory (a `Buffer` or an `Arena`) from the host is a fault.
  static Executor emulated_gpu(const Tuning& tuning = {});

  bool on_host() const { return on_host_; }
  bool is_emulated() const { return backend_ == detail::Backend::emulated; }
  /// Kokkos's name for the execution space, such as "OpenMP".
  std::string_view name() const;
  std::string_view simd() const { return detail::to_string(backend_); }
  std::int64_t chunk_size() const { return tuning_.chunk_size; }
  /// As it was given, but with the chunk size settled.
  const Tuning& tuning() const { return tuning_; }
  /// The same instance with another `Tuning::chunk_size`.
  Executor with_chunk_size(std::int64_t chunk_size) const;
  int concurrency() const;
  bool can_reach(const void* address) const;

  /// Waits for all work on this instance. Throws `std::runtime_error` if NCCL had to give some up.
  void fence() const;
  /// Copies from host memory, in order with the kernels. `from` is free again on return.
  void upload(void* to, const void* from, std::size_t bytes) const;
  /// Copies to host memory, after the kernels launched so far, and waits.
  void download(void* to, const void* from, std::size_t bytes) const;

  const detail::Space& space() const { return *space_; }
  detail::Backend backend() const { return backend_; }

 private:
  std::shared_ptr<const detail::Space> space_;
  bool on_host_;
  detail::Backend backend_;
  Tuning tuning_;
};

}  // namespace fusedstep
