// A Kokkos tool that prints each region as it begins and ends.
#include <cstdio>

extern "C" void kokkosp_push_profile_region(const char* name) {
  static_cast<void>(std::fprintf(stderr, "push %s\n", name));
}

extern "C" void kokkosp_pop_profile_region() { static_cast<void>(std::fputs("pop\n", stderr)); }
