#pragma once

#include <fusedstep/kernels/launch/launch.hpp>
#include <fusedstep/kernels/launch/warp_wave.hpp>
#include <fusedstep/kernels/runtime/kokkos_device_launcher.hpp>

#if defined(__NVCC__) && !defined(FUSEDSTEP_NO_FMAD)
#error \
    "nvcc was not given --fmad=false, so the bits would differ; set Kokkos_CXX_COMPILER_ID=NVIDIA"
#endif

// Launches a kernel's body on Kokkos's device. CUDA gives each item a warp, and other devices give
// each item a thread.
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
  using Policy = Kokkos::TeamPolicy<Kokkos::Cuda, Kokkos::LaunchBounds<max_team_size * lanes, 1>>;

  WarpPerItem<Body> warp;
  std::int64_t threads;

  KOKKOS_FUNCTION void operator()(const typename Policy::member_type& team) const {
    const std::int64_t thread =
        std::int64_t{team.league_rank()} * team.team_size() + team.team_rank();
    if (thread < threads) warp(thread);
  }
};

/// Kokkos assigns the indices of a range to CUDA threads in order, in blocks of whole warps. Each
/// 32 consecutive indices therefore run as one warp.
template <class Body>
void run_on(const Kokkos::Cuda& space, const Work& work, const Body& body) {
  constexpr auto light = Kokkos::Experimental::WorkItemProperty::HintLightWeight;
  // A launch in teams compiles the kernel a second time, so a body must ask for it.
  if constexpr (requires { typename Body::HasTeams; }) {
    const std::int64_t warps = work.executor.tuning().team_size;
    if (warps > 0 && work.items <= INT32_MAX) {
      const typename TeamOfWarps<Body>::Policy teams(
          space, static_cast<int>((work.items + warps - 1) / warps),
          static_cast<int>(warps) * lanes);
      Kokkos::parallel_for(kokkos_label(work.label), Kokkos::Experimental::require(teams, light),
                           TeamOfWarps<Body>{{body}, work.items * lanes});
      return;
    }
  }
  using Policy = Kokkos::RangePolicy<Kokkos::Cuda, Kokkos::IndexType<std::int64_t>,
                                     Kokkos::LaunchBounds<128, 1>>;
  const auto policy = Kokkos::Experimental::require(Policy(space, 0, work.items * lanes), light);
  Kokkos::parallel_for(kokkos_label(work.label), policy, WarpPerItem<Body>{body});
}
#endif

template <class Args>
void run(KokkosDevice /*backend*/, const Work& work, const Args& args) {
  const auto& launcher = static_cast<const KokkosDeviceLauncher&>(work.executor.launcher());
  with_body(args, [&](const auto& body) { run_on(launcher.space(), work, body); });
}

}  // namespace fusedstep::detail
