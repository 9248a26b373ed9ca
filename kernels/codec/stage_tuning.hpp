#pragma once

#include <vector>

#include <fusedstep/kernels/codec/layout.hpp>

namespace fusedstep::detail {

/// Chooses the paths of the kernels that encode, that decode and, if the plan `reduces`, that
/// reduce, in this order. It times them with the layout's codec on scratch memory.
std::vector<TunedKernel> tune_stages(const Executor& executor, const Layout& layout,
                                     Encoding encoding, bool reduces);

}  // namespace fusedstep::detail
