#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// What trials need from the host's processor itself.
namespace fusedstep::detail {

/// Returns a number that is the same on processors of one model. It is 0 on all but x86.
std::uint32_t processor_signature();

/// Writes memory that starts on a cache line back, and drops it from all caches. It does nothing on
/// a processor without x86's `clflushopt`.
void evict_from_caches(std::span<std::byte> memory);

}  // namespace fusedstep::detail
