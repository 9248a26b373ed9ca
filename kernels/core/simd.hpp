#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace fusedstep {

/// Returns the values of `Tuning::simd` that this build has and this processor can run. The first
/// is "portable", and the last has the widest vectors.
std::vector<std::string_view> available_simd();

namespace detail {

/// One build of all kernels. `portable` is plain Kokkos code, which a GPU runs too. `emulated` runs
/// a GPU's code on the host. The others are vector code for one instruction set each.
enum class Backend : std::uint8_t { portable, baseline, avx2, avx512, emulated };

/// Returns the back end that `Tuning::simd` names, or the widest for "auto". Throws
/// `std::invalid_argument` if the name is unknown, or if this processor or build lacks that one.
Backend select_backend(std::string_view simd);

std::string_view to_string(Backend backend);

}  // namespace detail
}  // namespace fusedstep
