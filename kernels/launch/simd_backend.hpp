#pragma once

#include <fusedstep/kernels/launch/launch.hpp>
#include <fusedstep/kernels/launch/simd_wave.hpp>

namespace fusedstep::detail {

using ThisBackend = FUSEDSTEP_SIMD_BACKEND;

template <class Wave, class Body>
FUSEDSTEP_KERNEL_ENTRY void loop_over_range(const void* erased, std::int64_t begin,
                                            std::int64_t end) {
  // The compiler knows that no store aliases this local copy, so it keeps it in registers.
  const Body body = *static_cast<const Body*>(erased);
  for (std::int64_t item = begin; item < end; ++item) body(Wave{}, item);
#if defined(FUSEDSTEP_X86)
  _mm_sfence();  // Other threads may not see non-temporal stores before this fence.
#endif
}

template <class Args>
void run(ThisBackend /*backend*/, const Work& work, const Args& args) {
  with_body(args, [&]<class Body>(const Body& body) {
    run_partitioned(work, &loop_over_range<SimdWave<ThisBackend>, Body>, &body);
  });
}

}  // namespace fusedstep::detail
