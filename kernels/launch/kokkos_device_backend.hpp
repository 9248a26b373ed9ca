#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/launch/launch.hpp>
#include <fusedstep/kernels/launch/warp_wave.hpp>
#include <fusedstep/kernels/runtime/kokkos_device_launcher.hpp>

#ifdef KOKKOS_ENABLE_CUDA
#include <fusedstep/kernels/launch/cuda_block.hpp>
#include <fusedstep/kernels/runtime/cuda_calls.hpp>
#endif

#if defined(__NVCC__) && !defined(FUSEDSTEP_NO_FMAD)
#error \
    "nvcc was not given --fmad=false, so the bits would differ; set Kokkos_CXX_COMPILER_ID=NVIDIA"
#endif

// Launches a kernel's body on Kokkos's device. CUDA gives each item a warp or a block, and other
// devices give each item a thread.
namespace fusedstep::detail {

using ThisBackend = KokkosDevice;

template <class Body>
struct ThreadPerItem {
  Body body;

  KOKKOS_FUNCTION void operator()(std::int64_t item) const { body(SerialWave{}, item); }
};

template <class ExecutionSpace, class Body>
void run_on(const ExecutionSpace& space, const Work& work, const Body& body) {
  using Policy = Kokkos::RangePolicy<ExecutionSpace, Kokkos::IndexType<std::int64_t>>;
  Kokkos::parallel_for(kokkos_label(work.label), Policy(space, 0, work.items),
                       ThreadPerItem<Body>{body});
}

#ifdef KOKKOS_ENABLE_CUDA
template <class Body>
struct WarpPerItem {
  Body body;

  KOKKOS_FUNCTION void operator()([[maybe_unused]] std::int64_t thread) const {
    KOKKOS_IF_ON_DEVICE((body(WarpWave{static_cast<int>(thread & (lanes - 1))}, thread >> 5);))
  }
};

template <class Body>
struct TeamOfWarps {
  using Policy = Kokkos::TeamPolicy<Kokkos::Cuda, Kokkos::LaunchBounds<max_team_threads, 1>>;

  WarpPerItem<Body> warp;
  std::int64_t threads;

  KOKKOS_FUNCTION void operator()(const typename Policy::member_type& team) const {
    const std::int64_t thread =
        std::int64_t{team.league_rank()} * team.team_size() + team.team_rank();
    if (thread < threads) warp(thread);
  }
};

template <class Body>
struct BlockPerItem {
  using Policy = Kokkos::TeamPolicy<Kokkos::Cuda, Kokkos::LaunchBounds<Body::block_threads, 1>>;

  Body body;

  KOKKOS_FUNCTION void operator()([[maybe_unused]] const typename Policy::member_type& team) const {
    KOKKOS_IF_ON_DEVICE((run_in_block(body, team.team_rank(), team.league_rank());))
    team.team_barrier();  // Kokkos may give the block another item, with the same shared memory.
  }
};

/// The hint has Kokkos pass the functor as the kernel's argument. Otherwise a large one would go
/// through constant memory, which waits for the kernel before it and cannot be captured.
template <class Policy, class Functor>
void launch_by_value(const Work& work, const Policy& policy, const Functor& functor) {
  constexpr auto light = Kokkos::Experimental::WorkItemProperty::HintLightWeight;
  Kokkos::parallel_for(kokkos_label(work.label), Kokkos::Experimental::require(policy, light),
                       functor);
}

template <class Functor>
void launch_teams(const Kokkos::Cuda& space, const Work& work, std::int64_t teams,
                  std::int64_t threads, const Functor& functor) {
  if (teams > INT32_MAX)
    refuse(work.label, " has ", work.items, " items, which is more than CUDA can launch at once");
  // Each launch of teams calls cudaMalloc for their scratch memory, although that is empty.
  const RelaxedCaptureMode relaxed;
  const typename Functor::Policy policy(space, static_cast<int>(teams), static_cast<int>(threads));
  launch_by_value(work, policy, functor);
}

/// Kokkos assigns the indices of a range to CUDA threads in order, in blocks of whole warps. Each
/// 32 consecutive indices therefore run as one warp.
template <class Body>
void launch_warps(const Kokkos::Cuda& space, const Work& work, const Body& body) {
  // A launch in teams compiles the kernel a second time, so a body must ask for it.
  if constexpr (TeamBody<Body>) {
    if (const std::int64_t warps = work.executor.tuning().team_size; warps > 0) {
      launch_teams(space, work, ceil_div(work.items, warps), warps * lanes,
                   TeamOfWarps<Body>{{body}, work.items * lanes});
      return;
    }
  }
  using Policy = Kokkos::RangePolicy<Kokkos::Cuda, Kokkos::IndexType<std::int64_t>,
                                     Kokkos::LaunchBounds<128, 1>>;
  launch_by_value(work, Policy(space, 0, work.items * lanes), WarpPerItem<Body>{body});
}

template <class Body>
void run_on(const Kokkos::Cuda& space, const Work& work, const Body& body) {
  require_launchable<Body>();
  // Kokkos would leave its own GPU current, and does not check whether a launch has failed. An
  // error that was pending before it belongs to the caller.
  const OnCudaDevice current(space.cuda_device());
  const cudaError_t pending = cudaPeekAtLastError();
  if constexpr (BlockBody<Body>) {
    launch_teams(space, work, work.items, Body::block_threads, BlockPerItem<Body>{body});
  } else {
    launch_warps(space, work, body);
  }
  if (const cudaError_t code = cudaPeekAtLastError(); code != pending) check_cuda(code, work.label);
}
#endif

template <class Args>
void run(KokkosDevice /*backend*/, const Work& work, const Args& args) {
  const auto& launcher = static_cast<const KokkosDeviceLauncher&>(work.executor.launcher());
  with_body(args, [&](const auto& body) { run_on(launcher.space(), work, body); });
}

}  // namespace fusedstep::detail
