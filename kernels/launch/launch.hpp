#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/executor.hpp>

// A kernel has two parts: a plain struct of arguments, and a body that processes one item of work
// with a wave (see wave.hpp). The host calls `launch(work, args)`.
//
// The body is in a `*_kernels.cpp` file, which overloads `with_body` to make the body from the
// arguments, and instantiates `run`. That file is compiled once for each back end of the build, and
// CMake defines FUSEDSTEP_BUILT_<BACKEND> for each. core/fill_zero.hpp is the shortest example.
namespace fusedstep::detail {

/// Describes one launch of a kernel.
struct Work {
  const Executor& executor;
  /// The name that profilers show.
  const char* label;
  /// The body is called once for each item, from 0 to `items - 1`, in any order.
  std::int64_t items;
  /// The `items + 1` prefix sums of the items' costs, in host memory. Null means equal costs.
  const std::int64_t* cost_before = nullptr;
  /// The number of items for which it pays to wake another host thread.
  std::int64_t min_items_per_thread = 1;
};

// These tags select a back end's overload of `run`.
struct Portable {};
struct Baseline {};
struct Avx2 {};
struct Avx512 {};
struct Emulated {};
struct PlainCuda {};
struct KokkosDevice {};

template <class Args>
void run(Portable /*backend*/, const Work& work, const Args& args);
template <class Args>
void run(Baseline /*backend*/, const Work& work, const Args& args);
template <class Args>
void run(Avx2 /*backend*/, const Work& work, const Args& args);
template <class Args>
void run(Avx512 /*backend*/, const Work& work, const Args& args);

// The kernels of a GPU are referred to weakly, so a program that makes no executor for that GPU
// links neither them nor its runtime. Each back end's kernels are one object file, which is linked
// through the function that makes such an executor.
template <class Args>
__attribute__((weak)) void run(Emulated /*backend*/, const Work& work, const Args& args);
template <class Args>
__attribute__((weak)) void run(PlainCuda /*backend*/, const Work& work, const Args& args);
template <class Args>
__attribute__((weak)) void run(KokkosDevice /*backend*/, const Work& work, const Args& args);

/// Runs a kernel on the executor's back end. On a GPU it does not wait for the kernel.
template <class Args>
void launch(const Work& work, const Args& args) {
  if (work.items == 0) return;
  switch (work.executor.backend()) {
#ifdef FUSEDSTEP_BUILT_AVX512
    case Backend::avx512:
      return run(Avx512{}, work, args);
#endif
#ifdef FUSEDSTEP_BUILT_AVX2
    case Backend::avx2:
      return run(Avx2{}, work, args);
#endif
#ifdef FUSEDSTEP_BUILT_BASELINE
    case Backend::baseline:
      return run(Baseline{}, work, args);
#endif
    case Backend::emulated:
      return run(Emulated{}, work, args);
    case Backend::plain_cuda:
      return run(PlainCuda{}, work, args);
    case Backend::kokkos_device:
      return run(KokkosDevice{}, work, args);
    default:
      return run(Portable{}, work, args);
  }
}

/// A body that declares the type `HasTeams` lets `Tuning::team_size` set the warps in a CUDA block.
template <class Body>
concept TeamBody = requires { typename Body::HasTeams; };

inline constexpr int max_team_threads = max_team_size * 32;

/// A `__global__` function that takes a body and the number of items.
struct CudaKernel {
  const void* entry = nullptr;
  const void* body = nullptr;
  /// The threads of the block that each item gets (see block.hpp), or 0 if each gets a warp.
  int block_threads = 0;
  bool has_teams = false;  ///< Whether the body is a `TeamBody`.
};

/// Enqueues a kernel on the stream of an executor that runs on CUDA.
void launch_on_cuda(const Work& work, const CudaKernel& kernel);

using ItemCall = void (*)(const void* body, std::int64_t item);

/// Runs the items in a plain parallel loop on the host, and waits. The body's type is erased, so
/// that the loop is compiled once and not for every kernel.
void run_each_item(const Work& work, ItemCall call, const void* body);

using RangeLoop = void (*)(const void* body, std::int64_t begin, std::int64_t end);

/// Splits the items into one contiguous partition for each host thread, calls `loop` on them, and
/// waits. A thread gets the same partition in every launch, so it works on the pages that it
/// touched first. In a long launch, a thread that finishes early steals work from its neighbours.
void run_partitioned(const Work& work, RangeLoop loop, const void* body);

}  // namespace fusedstep::detail
