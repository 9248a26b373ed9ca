#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace fusedstep::detail {

/// Switches the calling thread to the default IEEE arithmetic for its lifetime. A program that is
/// linked with -ffast-math starts with subnormals flushed to zero, which would change results.
class IeeeFloatMode {
 public:
  IeeeFloatMode() : saved_(read()) {
    if ((saved_ & non_default_bits) != 0) write(saved_ & ~non_default_bits);
  }
  ~IeeeFloatMode() {
    if ((saved_ & non_default_bits) != 0) write(saved_);
  }
  IeeeFloatMode(const IeeeFloatMode&) = delete;
  IeeeFloatMode& operator=(const IeeeFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t non_default_bits = 0xe040;  // MXCSR: FTZ, rounding, DAZ
  static std::uint64_t read() { return _mm_getcsr(); }
  static void write(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  // FPCR: alternative half precision, default NaN, flush-to-zero, rounding, and Armv8.7's FIZ and
  // AH
  static constexpr std::uint64_t non_default_bits = 0x7c00003;
  static std::uint64_t read() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  static constexpr std::uint64_t non_default_bits = 0;
  static std::uint64_t read() { return 0; }
  static void write(std::uint64_t /*mode*/) {}
#endif

  std::uint64_t saved_;
};

}  // namespace fusedstep::detail
