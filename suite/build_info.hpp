#pragma once

#include <span>
#include <string_view>

// What CMake knew when it built the program.
namespace fusedstep::suite::build {

extern const std::string_view version, commit, type, compiler, flags, kokkos, kokkos_backends;
extern const std::string_view published_digests;

struct NamedText {
  std::string_view name, text;
};

std::span<const NamedText> plans();

}  // namespace fusedstep::suite::build
