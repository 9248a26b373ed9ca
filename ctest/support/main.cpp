#include <gtest/gtest.h>

#ifdef FUSEDSTEP_HAS_KOKKOS
#include <Kokkos_Core.hpp>
#endif
#ifdef _OPENMP
#include <omp.h>
#endif

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  // The tests use three threads on any machine, so that work divides unevenly.
  constexpr int threads = 3;
#ifdef _OPENMP
  omp_set_num_threads(threads);
#endif
#ifdef FUSEDSTEP_HAS_KOKKOS
  const Kokkos::ScopeGuard kokkos(
      Kokkos::InitializationSettings().set_num_threads(threads).set_disable_warnings(true));
#endif
  return RUN_ALL_TESTS();
}
