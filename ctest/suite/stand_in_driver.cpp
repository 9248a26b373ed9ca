// A stand-in for NVIDIA's libcuda.so.1 that gets no further than its start. It reports the CUDA
// version in FUSEDSTEP_TEST_DRIVER_VERSION, and `cuInit` returns FUSEDSTEP_TEST_DRIVER_STATUS. It
// prints a line when it is loaded.
#include <cstdio>
#include <cstdlib>

namespace {

int number_in(const char* variable) {
  const char* const text = std::getenv(variable);
  return text != nullptr ? static_cast<int>(std::strtol(text, nullptr, 10)) : 0;
}

__attribute__((constructor)) void announce() {
  static_cast<void>(std::fputs("the stand-in driver is loaded\n", stderr));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the driver's names
extern "C" int cuInit(unsigned /*flags*/) { return number_in("FUSEDSTEP_TEST_DRIVER_STATUS"); }

extern "C" int cuDriverGetVersion(int* version) {
  *version = number_in("FUSEDSTEP_TEST_DRIVER_VERSION");
  return 0;
}
// NOLINTEND(readability-identifier-naming)
