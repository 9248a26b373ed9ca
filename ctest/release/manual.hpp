#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <Kokkos_Core.hpp>
#include <gmock/gmock.h>

// The tests in this folder are a user's program: they call the libraries as the manual of release
// e96bcc1 shows, through the installed headers alone. Each hash in them came from that release.
// A change that has to edit them breaks users' programs too.
namespace fusedstep::test {

using HostSpace = Kokkos::DefaultHostExecutionSpace;
using Floats = Kokkos::View<float*, Kokkos::HostSpace>;
using Halves = Kokkos::View<std::uint16_t*, Kokkos::HostSpace>;

/// Multiples of 1/64 between -1 and 1, in an order that depends on `salt`.
inline void fill_pattern(float* values, std::int64_t count, std::int64_t salt) {
  for (std::int64_t i = 0; i < count; ++i)
    values[i] = static_cast<float>((i * 37 + salt * 11) % 127 - 63) / 64;
}

inline Floats pattern(std::int64_t count, std::int64_t salt) {
  Floats values("values", count);
  fill_pattern(values.data(), count, salt);
  return values;
}

/// FNV-1a of the bytes of some views or vectors.
template <class... Arrays>
std::uint64_t hash_of(const Arrays&... arrays) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const auto bytes : {std::as_bytes(std::span(arrays.data(), arrays.size()))...}) {
    for (const std::byte byte : bytes)
      hash = (hash ^ static_cast<std::uint64_t>(byte)) * 0x100000001b3;
  }
  return hash;
}

/// The path of a file that the release wrote.
inline std::string released_file(const std::string& name) {
  return FUSEDSTEP_RELEASED_FILES "/" + name;
}

}  // namespace fusedstep::test
