#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace fusedstep {

/// The values of `Tuning::simd` that this build has and this processor can run: "portable" first,
/// the fastest last.
std::vector<std::string_view> available_simd();

namespace detail {

/// A build of the kernels: plain Kokkos, the tuned loops for one instruction set, or a GPU's warps
/// on the host.
enum class Backend : std::uint8_t { portable, baseline, avx2, avx512, emulated };

/// Resolves "auto", and refuses a name that is unknown or that this processor or build lacks.
Backend select_backend(std::string_view simd);

std::string_view to_string(Backend backend);

}  // namespace detail
}  // namespace fusedstep
