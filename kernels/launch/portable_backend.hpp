#pragma once

#include <fusedstep/kernels/launch/has_device.hpp>
#include <fusedstep/kernels/launch/launch.hpp>
#include <fusedstep/kernels/launch/wave.hpp>

#ifdef FUSEDSTEP_HAS_DEVICE
#include <fusedstep/kernels/launch/device_launch.hpp>
#endif

namespace fusedstep::detail {

using ThisBackend = Portable;

template <class Body>
FUSEDSTEP_KERNEL_ENTRY void run_item(const void* body, std::int64_t item) {
  (*static_cast<const Body*>(body))(SerialWave{}, item);
}

template <class Args>
void run(Portable /*backend*/, const Work& work, const Args& args) {
  with_body(args, [&]<class Body>(const Body& body) {
#ifdef FUSEDSTEP_HAS_DEVICE
    if (const auto& device = work.executor.space().device) return run_on(*device, work, body);
#endif
    run_each_item(work, &run_item<Body>, &body);
  });
}

}  // namespace fusedstep::detail
