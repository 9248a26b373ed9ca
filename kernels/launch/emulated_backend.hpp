#pragma once

#include <cstddef>

#include <fusedstep/kernels/emulator/gpu.hpp>
#include <fusedstep/kernels/launch/block.hpp>
#include <fusedstep/kernels/launch/warp_wave.hpp>

#define FUSEDSTEP_HAS_BLOCKS

namespace fusedstep::detail {

using ThisBackend = Emulated;

struct EmulatedBlock {
  int thread;

  static void synchronise() { emulator::all_gather(0); }
};

template <class Body>
void run_lane(const void* erased, int lane, std::int64_t item) {
  const Body& body = *static_cast<const Body*>(erased);
  if constexpr (BlockBody<Body>) {
    using Shared = typename Body::Shared;
    body(EmulatedBlock{lane}, *static_cast<Shared*>(emulator::shared_memory(sizeof(Shared))), item);
  } else {
    body(WarpWave{lane}, item);
  }
}

template <class Args>
void run(Emulated /*backend*/, const Work& work, const Args& args) {
  with_body(args, [&]<class Body>(const Body& body) {
    require_launchable<Body>();
    static_assert(alignof(Body) <= alignof(std::max_align_t));
    if constexpr (BlockBody<Body>) {
      emulator::enqueue_kernel(work, &run_lane<Body>, &body, sizeof body, Body::block_threads);
    } else {
      emulator::enqueue_kernel(work, &run_lane<Body>, &body, sizeof body, lanes);
    }
  });
}

}  // namespace fusedstep::detail
