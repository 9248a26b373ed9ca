#pragma once

#include <cstddef>
#include <type_traits>

#include <fusedstep/kernels/launch/wave.hpp>

// Most bodies give each item a wave (see wave.hpp). On a GPU with warps, a body may instead give
// each item a CUDA thread block, whose threads have shared memory and a barrier:
//
//   struct Body {
//     static constexpr int block_threads = 64;
//     struct Shared { float values[64]; };  // It starts uninitialised in each item.
//
//     template <class Block>
//     void operator()(Block block, Shared& shared, std::int64_t item) const;
//   };
//
// `block.thread` is the number of the calling thread. `block.synchronise()` is a barrier that all
// threads must reach, after which each sees what the others have stored. A block has no shuffles.
// The back ends that can run such a body define FUSEDSTEP_HAS_BLOCKS.
namespace fusedstep::detail {

inline constexpr int max_block_threads = 256;
/// CUDA gives a block 48 KiB without a special request, and Kokkos takes some of that for itself.
inline constexpr std::size_t max_shared_bytes = 40 << 10;

template <class Body>
concept BlockBody = requires { typename Body::Shared; };

/// Fails to compile unless every launcher for a GPU can run the body.
template <class Body>
constexpr void require_launchable() {
  static_assert(std::is_trivially_copyable_v<Body>);
  static_assert(sizeof(Body) <= 3584, "CUDA takes 4 KiB of arguments, of which Kokkos needs some");
  if constexpr (BlockBody<Body>) {
    static_assert(Body::block_threads % lanes == 0 && Body::block_threads <= max_block_threads);
    static_assert(std::is_trivial_v<typename Body::Shared>);
    static_assert(sizeof(typename Body::Shared) <= max_shared_bytes);
  }
}

}  // namespace fusedstep::detail
