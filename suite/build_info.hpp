#pragma once

#include <span>
#include <string_view>

// What CMake knew when it built the program.
namespace fusedstep::suite::build {

extern const std::string_view version, commit, type, compiler, flags, kokkos, kokkos_backends;
/// The version of CUDA's runtime, or empty if the build has none.
extern const std::string_view cuda;
/// The GPUs that the plain CUDA launcher is built for, such as "sm_80, sm_90", or else empty.
extern const std::string_view cuda_architectures;
extern const std::string_view published_digests;

struct NamedText {
  std::string_view name, text;
};

std::span<const NamedText> plans();

}  // namespace fusedstep::suite::build
