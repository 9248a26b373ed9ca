#pragma once

#include <string_view>

// What CMake knew when it built the program.
namespace fusedstep::suite::build {

extern const std::string_view version, commit, type, compiler, flags, kokkos, kokkos_backends;
extern const std::string_view quick_plan, published_digests;

}  // namespace fusedstep::suite::build
