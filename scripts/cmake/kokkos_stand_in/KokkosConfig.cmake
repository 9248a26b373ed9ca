# Stands in for the package of a Kokkos that nvcc built, so that checks can see which files the project
# would send to nvcc, and with which flags. It has no library, so nothing can be linked against it.
# KOKKOS_STAND_IN_HEADERS may name a folder of headers.
set(Kokkos_VERSION 4.6.1)
set(Kokkos_CXX_COMPILER_ID NVIDIA)
set(Kokkos_ENABLE_CUDA ON)
set(Kokkos_ENABLE_OPENMP ON)

add_library(Kokkos::kokkos INTERFACE IMPORTED)
# The real package sends each command that has this definition to nvcc.
set_target_properties(Kokkos::kokkos PROPERTIES
  INTERFACE_COMPILE_DEFINITIONS KOKKOS_DEPENDENCE
  INTERFACE_COMPILE_OPTIONS "-fopenmp;-extended-lambda;-arch=sm_90"
  INTERFACE_INCLUDE_DIRECTORIES "${KOKKOS_STAND_IN_HEADERS}")
