#pragma once

#include <cstddef>
#include <type_traits>

#include <fusedstep/kernels/emulator/gpu.hpp>
#include <fusedstep/kernels/launch/warp_wave.hpp>

namespace fusedstep::detail {

using ThisBackend = Emulated;

template <class Body>
void run_lane(const void* body, int lane, std::int64_t item) {
  (*static_cast<const Body*>(body))(WarpWave{lane}, item);
}

template <class Args>
void run(Emulated /*backend*/, const Work& work, const Args& args) {
  with_body(args, [&]<class Body>(const Body& body) {
    static_assert(std::is_trivially_copyable_v<Body> && alignof(Body) <= alignof(std::max_align_t));
    emulator::enqueue_kernel(work, &run_lane<Body>, &body, sizeof body);
  });
}

}  // namespace fusedstep::detail
