#pragma once

namespace fusedstep::detail {

/// Returns an empty kernel that nvcc has compiled in one unit with all others. If a GPU can load
/// it, it can run them all. The library refers to the others only weakly (see launch.hpp), so it
/// is the call of this function that links them.
const void* cuda_probe_kernel();

}  // namespace fusedstep::detail
