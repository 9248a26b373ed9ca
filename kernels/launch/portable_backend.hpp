#pragma once

#include <fusedstep/kernels/launch/float_mode.hpp>
#include <fusedstep/kernels/launch/launch.hpp>
#include <fusedstep/kernels/launch/space.hpp>
#include <fusedstep/kernels/launch/wave.hpp>

#ifdef KOKKOS_ENABLE_CUDA
#include <fusedstep/kernels/launch/warp_wave.hpp>
#endif

namespace fusedstep::detail {

using ThisBackend = Portable;

template <class Body>
struct ThreadPerItem {
  Body body;

  KOKKOS_FUNCTION void operator()(std::int64_t item) const {
    KOKKOS_IF_ON_HOST((const IeeeFloatMode mode; body(SerialWave{}, item);))
    KOKKOS_IF_ON_DEVICE((body(SerialWave{}, item);))
  }
};

template <class ExecutionSpace, class Body>
void run_on(const ExecutionSpace& space, const Work& work, const Body& body) {
  using Policy = Kokkos::RangePolicy<ExecutionSpace, Kokkos::IndexType<std::int64_t>>;
  Kokkos::parallel_for(label_of(work), Policy(space, 0, work.items), ThreadPerItem<Body>{body});
}

#ifdef KOKKOS_ENABLE_CUDA
template <class Body>
struct WarpPerItem {
  Body body;

  KOKKOS_FUNCTION void operator()([[maybe_unused]] std::int64_t thread) const {
    KOKKOS_IF_ON_DEVICE((body(WarpWave{static_cast<int>(thread & (lanes - 1))}, thread >> 5);))
  }
};

/// Kokkos deals a range out to CUDA threads in order, in blocks of whole warps, so each 32
/// consecutive indices are one warp.
template <class Body>
void run_on(const Kokkos::Cuda& space, const Work& work, const Body& body) {
  using Policy = Kokkos::RangePolicy<Kokkos::Cuda, Kokkos::IndexType<std::int64_t>,
                                     Kokkos::LaunchBounds<128, 1>>;
  const auto policy =
      Kokkos::Experimental::require(Policy(space, 0, work.items * lanes),
                                    Kokkos::Experimental::WorkItemProperty::HintLightWeight);
  Kokkos::parallel_for(label_of(work), policy, WarpPerItem<Body>{body});
}
#endif

template <class Args>
void run(Portable /*backend*/, const Work& work, const Args& args) {
  with_body(args, [&](const auto& body) {
    with_space(work.executor, [&](const auto& space) { run_on(space, work, body); });
  });
}

}  // namespace fusedstep::detail
