# Writes the names of the dependencies that CMake cannot find to missing.txt, for scripts/setup.
cmake_minimum_required(VERSION 3.22)
project(fusedstep_probe LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(FUSEDSTEP_BUILD_PROGRAM ON)
include(../Dependencies.cmake)
fusedstep_find_for_kernels()
fusedstep_find_for_mpi()
fusedstep_require(MPI MPI_CXX_FOUND AND MPIEXEC_EXECUTABLE)
fusedstep_find_for_program()
fusedstep_find_for_tests()

list(JOIN missing_dependencies "\n" lines)
file(WRITE "${CMAKE_BINARY_DIR}/missing.txt" "${lines}\n")
