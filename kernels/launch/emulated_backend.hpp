#pragma once

#include <memory>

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
    emulator::enqueue_kernel(work, &run_lane<Body>, std::make_shared<const Body>(body));
  });
}

}  // namespace fusedstep::detail
