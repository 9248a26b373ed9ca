#include <fusedstep/kernels/core/processor.hpp>

#ifdef __x86_64__
#include <cpuid.h>

namespace fusedstep::detail {
namespace {

struct CpuidLeaf {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;

  explicit CpuidLeaf(unsigned leaf) { __get_cpuid_count(leaf, 0, &eax, &ebx, &ecx, &edx); }
};

}  // namespace

bool has_f16c() { return (CpuidLeaf(1).ecx & bit_F16C) != 0; }

// The answers of `cpuid` are kept, since it takes many microseconds in a virtual machine.
std::uint32_t processor_signature() {
  static const std::uint32_t family_and_model = CpuidLeaf(1).eax;
  return family_and_model;
}

void evict_from_caches(std::span<std::byte> memory) {
  // Where a processor has `clflushopt`, its `clflush` may take only one line at a time.
  static const bool has_clflushopt = (CpuidLeaf(7).ebx & bit_CLFLUSHOPT) != 0;
  for (std::size_t at = 0; at < memory.size(); at += 64) {
    if (has_clflushopt) {  // NOLINT(bugprone-branch-clone): the instructions differ
      asm volatile("clflushopt %0" : "+m"(memory[at]));
    } else {
      asm volatile("clflush %0" : "+m"(memory[at]));
    }
  }
  asm volatile("mfence" ::: "memory");
}

}  // namespace fusedstep::detail

#else

bool fusedstep::detail::has_f16c() { return false; }
std::uint32_t fusedstep::detail::processor_signature() { return 0; }
void fusedstep::detail::evict_from_caches(std::span<std::byte> /*memory*/) {}

#endif
