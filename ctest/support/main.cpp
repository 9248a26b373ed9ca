#include <Kokkos_Core.hpp>
#include <gtest/gtest.h>

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  // Three threads, so that work divides unevenly, whatever the machine has.
  const Kokkos::ScopeGuard kokkos(
      Kokkos::InitializationSettings().set_num_threads(3).set_disable_warnings(true));
  return RUN_ALL_TESTS();
}
