# A project of its own: cmake -S docs/examples -B build-examples -Dfusedstep_ROOT=PREFIX
cmake_minimum_required(VERSION 3.22)
project(fusedstep_examples LANGUAGES CXX)

if(NOT TARGET fusedstep::kernels)
  find_package(fusedstep REQUIRED COMPONENTS kernels OPTIONAL_COMPONENTS comm checkpoint cuda)
endif()

add_executable(adamw_without_kokkos adamw_without_kokkos.cpp)
target_link_libraries(adamw_without_kokkos PRIVATE fusedstep::kernels)

if(fusedstep_cuda_FOUND)
  find_package(CUDAToolkit REQUIRED)
  foreach(example adamw_on_cuda adamw_in_a_graph)
    add_executable(${example} ${example}.cpp)
    target_link_libraries(${example} PRIVATE fusedstep::kernels CUDA::toolkit)
  endforeach()
endif()

if(NOT fusedstep_HAS_KOKKOS)
  return()
endif()

add_executable(adamw adamw.cpp)
target_link_libraries(adamw PRIVATE fusedstep::kernels)

if(TARGET fusedstep::comm AND fusedstep_HAS_MPI)
  add_executable(compressed_all_reduce compressed_all_reduce.cpp)
  target_link_libraries(compressed_all_reduce PRIVATE fusedstep::comm)
  if(fusedstep_checkpoint_FOUND)
    add_executable(training_loop training_loop.cpp)
    target_link_libraries(training_loop PRIVATE fusedstep::checkpoint)
  endif()
endif()
