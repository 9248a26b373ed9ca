# The NCCL transport's tests. One program runs them on a GPU with the real NCCL, or on the emulated
# GPU if the stand-in has been loaded in NCCL's place.

function(fusedstep_skip_test name reason)
  add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" -E echo "skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES LABELS nccl SKIP_REGULAR_EXPRESSION skipped:)
endfunction()

if(NOT TARGET fusedstep_nccl)
  fusedstep_skip_test(nccl.all "nccl.h was not found or is not wanted; set NCCL_ROOT")
  return()
endif()

# Lets the stand-in call the emulated GPU of a program.
function(fusedstep_allow_nccl_stand_in program)
  set(symbols "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/emulator_symbols.txt")
  target_link_options(${program} PRIVATE "LINKER:--dynamic-list=${symbols}")
endfunction()

add_library(nccl_version_only MODULE nccl/version_only.cpp)

fusedstep_find_sources(nccl_test_sources nccl/*_test.cpp)
add_library(nccl_gpu_objects OBJECT ${nccl_test_sources})
fusedstep_compile_options(nccl_gpu_objects)
fusedstep_lower_optimisation(nccl_gpu_objects -Og)
target_link_libraries(nccl_gpu_objects PUBLIC fusedstep_test_support fusedstep_comm PRIVATE fusedstep_nccl)
target_compile_definitions(nccl_gpu_objects PRIVATE
  "FUSEDSTEP_NCCL_VERSION_ONLY=\"$<TARGET_FILE:nccl_version_only>\"")
if(FUSEDSTEP_HAS_NCCL)
  target_compile_definitions(nccl_gpu_objects PRIVATE FUSEDSTEP_NCCL_ON_CUDA)
else()
  target_sources(nccl_gpu_objects INTERFACE $<TARGET_OBJECTS:fusedstep_nccl>)
endif()

fusedstep_add_tests(nccl SOURCES comm/world.cpp EXCEPT ${nccl_test_sources} LINK nccl_gpu_objects)
add_dependencies(nccl_tests nccl_version_only)

if(NOT FUSEDSTEP_HAS_MPI)
  fusedstep_skip_test(nccl.stand_in "the stand-in needs MPI")
  return()
endif()

if(FUSEDSTEP_HAS_NCCL)
  fusedstep_test_on_ranks(nccl NcclLibrary.*:NcclOnStandIn.* 2)
  set_tests_properties(nccl.ranks_2 PROPERTIES SKIP_REGULAR_EXPRESSION "PASSED[^\n]*[ m]0 tests")
endif()

add_library(nccl_stand_in SHARED nccl/stand_in.cpp)
fusedstep_compile_options(nccl_stand_in)
fusedstep_lower_optimisation(nccl_stand_in -Og)
fusedstep_use_headers(nccl_stand_in PRIVATE ctest)
fusedstep_use_headers(nccl_stand_in PRIVATE kernels)
target_include_directories(nccl_stand_in SYSTEM PRIVATE ${nccl_include_folders})
target_link_libraries(nccl_stand_in PRIVATE MPI::MPI_CXX)
# A program's children load it too, and have no emulated GPU to bind it to.
target_link_options(nccl_stand_in PRIVATE LINKER:-z,lazy)
# Its ncclComm has private types, which GCC allows only in a main file.
set_target_properties(nccl_stand_in PROPERTIES UNITY_BUILD OFF OUTPUT_NAME nccl SOVERSION 2
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/nccl_stand_in")
configure_file(nccl/with_nccl_stand_in with_nccl_stand_in COPYONLY)
fusedstep_allow_nccl_stand_in(nccl_tests)
add_dependencies(nccl_tests nccl_stand_in)

foreach(ranks 1 2 3)
  # The tests of time-outs must wait for them, so only one number of ranks runs those.
  set(filter *)
  if(NOT ranks EQUAL 2)
    set(filter -*GivesUp*)
  endif()
  add_test(NAME nccl.stand_in.ranks_${ranks}
           COMMAND "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${preflags}
                   "${CMAKE_CURRENT_BINARY_DIR}/with_nccl_stand_in" ${postflags}
                   $<TARGET_FILE:nccl_tests> --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(nccl.stand_in.ranks_${ranks} PROPERTIES LABELS "nccl;mpi" PROCESSORS ${ranks}
    TIMEOUT 300 FAIL_REGULAR_EXPRESSION "cannot be preloaded"
    ENVIRONMENT "${launcher_environment};FUSEDSTEP_TEST_RANKS=${ranks}")
endforeach()

if(FUSEDSTEP_BUILD_PROGRAM AND FUSEDSTEP_HAS_NCCL)
  fusedstep_allow_nccl_stand_in(fusedstep)
  set(fusedstep_on_stand_in "${CMAKE_CURRENT_BINARY_DIR}/fusedstep_on_stand_in")
  file(GENERATE OUTPUT "${fusedstep_on_stand_in}" CONTENT [=[#!/bin/sh
exec "${0%/*}/with_nccl_stand_in" "${0%/*}/../bin/fusedstep" "$@"
]=] FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
endif()
