#pragma once

#include <fusedstep/kernels/launch/launch.hpp>
#include <fusedstep/kernels/launch/wave.hpp>

namespace fusedstep::detail {

using ThisBackend = Portable;

template <class Body>
FUSEDSTEP_KERNEL_ENTRY void run_item(const void* body, std::int64_t item) {
  (*static_cast<const Body*>(body))(SerialWave{}, item);
}

template <class Args>
void run(Portable /*backend*/, const Work& work, const Args& args) {
  with_body(args,
            [&]<class Body>(const Body& body) { run_each_item(work, &run_item<Body>, &body); });
}

}  // namespace fusedstep::detail
