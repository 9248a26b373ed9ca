#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// What the choice of a kernel needs from the host's processor itself.
namespace fusedstep::detail {

/// Whether the vector kernels have streaming stores. Off x86, those are ordinary ones.
#ifdef __x86_64__
inline constexpr bool has_streaming_stores = true;
#else
inline constexpr bool has_streaming_stores = false;
#endif

/// Returns whether the processor has x86's instructions that convert f16.
bool has_f16c();

/// Returns a number that is the same on processors of one model. It is 0 on all but x86.
std::uint32_t processor_signature();

/// Writes memory that starts on a cache line back, and drops it from all caches. It does nothing
/// off x86.
void evict_from_caches(std::span<std::byte> memory);

}  // namespace fusedstep::detail
