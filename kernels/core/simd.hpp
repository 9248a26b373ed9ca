#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace fusedstep {

/// Returns the values of `Tuning::simd` that this build has and this processor can run. The first
/// is "portable", and the last has the widest vectors.
std::vector<std::string_view> available_simd();

namespace detail {

/// One build of all kernels. `portable` is plain loops for any CPU, and the next three are vector
/// code for one instruction set each. The others are a GPU's code: run on the host, launched
/// through CUDA itself, and launched through Kokkos.
enum class Backend : std::uint8_t {
  portable,
  baseline,
  avx2,
  avx512,
  emulated,
  plain_cuda,
  kokkos_device
};

/// Returns the back end that `Tuning::simd` names, or the widest for "auto". Throws
/// `std::invalid_argument` if the name is unknown, or if this processor or build lacks that one.
Backend select_backend(std::string_view simd);

std::string_view to_string(Backend backend);

}  // namespace detail
}  // namespace fusedstep
