# gpu_tests holds all tests that can run on a GPU, for scripts/check-gpu. A bundle has room for only one
# test program, since each has its own copy of the GPU's kernels. It is linked from the objects of the
# other test programs, so ctest does not run it.

add_executable(gpu_tests)
fusedstep_compile_options(gpu_tests)
fusedstep_lower_optimisation(gpu_tests -Og)
fusedstep_use_headers(gpu_tests PRIVATE ctest)
foreach(program kernels_tests comm_tests)
  get_target_property(other_objects ${program} SOURCES)
  list(FILTER other_objects INCLUDE REGEX TARGET_OBJECTS)
  target_sources(gpu_tests PRIVATE $<TARGET_OBJECTS:${program}> ${other_objects})
  get_target_property(libraries ${program} LINK_LIBRARIES)
  target_link_libraries(gpu_tests PRIVATE ${libraries})
  add_dependencies(gpu_tests ${program})
endforeach()
if(TARGET nccl_gpu_objects)
  target_link_libraries(gpu_tests PRIVATE nccl_gpu_objects)
  fusedstep_allow_nccl_stand_in(gpu_tests)
endif()
if(FUSEDSTEP_BUILD_PROGRAM)
  target_sources(gpu_tests PRIVATE suite/plain_cuda_test.cpp)
  target_link_libraries(gpu_tests PRIVATE fusedstep_suite)
endif()
