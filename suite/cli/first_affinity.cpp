// Built with clang, the program may hold two OpenMP runtimes: its own, and GCC's for a Kokkos that
// was built with that. Under OMP_PROC_BIND, GCC's pins the first thread as it is loaded, and the
// other would then keep all threads on that one CPU. So the pinning is undone before `main`.
#ifdef __clang__
#include <sched.h>

namespace fusedstep::suite {
namespace {

cpu_set_t first_cpus[16];  // NOLINT

void note_cpus() { sched_getaffinity(0, sizeof first_cpus, first_cpus); }

// This section runs before any shared library starts.
__attribute__((used, section(".preinit_array"))) void (*const before_libraries)() = note_cpus;

__attribute__((constructor)) void restore_cpus() {
  sched_setaffinity(0, sizeof first_cpus, first_cpus);
}

}  // namespace
}  // namespace fusedstep::suite
#endif
