#include <Kokkos_Core.hpp>
#include <gtest/gtest.h>

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  // The tests use three threads on any machine, so that work divides unevenly.
  const Kokkos::ScopeGuard kokkos(
      Kokkos::InitializationSettings().set_num_threads(3).set_disable_warnings(true));
  return RUN_ALL_TESTS();
}
