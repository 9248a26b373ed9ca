# The NCCL transport's tests. Without a GPU they need NCCL's header and library all the same.

function(fusedstep_skip_test name reason)
  add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" -E echo "skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES LABELS nccl SKIP_REGULAR_EXPRESSION skipped:)
endfunction()

if(FUSEDSTEP_HAS_NCCL AND kokkos_has_cuda)
  fusedstep_add_tests(nccl SOURCES comm/world.cpp EXCEPT nccl/link_test.cpp
    LINK fusedstep_test_support fusedstep_comm)
  target_include_directories(nccl_tests SYSTEM PRIVATE ${nccl_include_folders})
  if(FUSEDSTEP_HAS_MPI)
    fusedstep_test_on_ranks(nccl "" 2)
    set_tests_properties(nccl.ranks_2 PROPERTIES SKIP_REGULAR_EXPRESSION "ranks share a GPU|PASSED[^\n]*[ m]0 tests")
  endif()
  return()
endif()

fusedstep_skip_test(nccl.gpu "this build has no NCCL")
if(NOT nccl_found)
  fusedstep_skip_test(nccl.stand_in "NCCL was not found; set NCCL_ROOT")
  return()
endif()

function(fusedstep_add_nccl_objects target)
  add_library(${target} OBJECT ${ARGN})
  fusedstep_compile_options(${target})
  fusedstep_use_headers(${target} PRIVATE ctest)
  target_include_directories(${target} SYSTEM PUBLIC ${nccl_include_folders})
  target_link_libraries(${target} PUBLIC fusedstep_comm -pthread)
endfunction()

fusedstep_add_nccl_objects(nccl_transport ../comm/nccl/communicator.cpp ../comm/nccl/transport.cpp)

fusedstep_add_tests(nccl NAME nccl_link SOURCES ../comm/nccl/library.cpp EXCEPT nccl/transport_test.cpp
  LINK nccl_transport fusedstep_test_support "${NCCL_LIBRARY}")

if(NOT FUSEDSTEP_HAS_MPI)
  fusedstep_skip_test(nccl.stand_in "the stand-in needs MPI")
  return()
endif()
fusedstep_add_nccl_objects(nccl_stand_in nccl/stand_in.cpp)
# Its ncclComm has private types, which GCC allows only in a main file.
set_target_properties(nccl_stand_in PROPERTIES UNITY_BUILD OFF)
fusedstep_add_tests(nccl SOURCES comm/world.cpp EXCEPT nccl/link_test.cpp
  LINK nccl_transport nccl_stand_in fusedstep_test_support)
target_compile_definitions(nccl_tests PRIVATE FUSEDSTEP_NCCL_STAND_IN)
fusedstep_test_on_ranks(nccl "" 2 3)
if(FUSEDSTEP_BUILD_PROGRAM)
  add_executable(fusedstep_on_stand_in)
  target_link_libraries(fusedstep_on_stand_in PRIVATE nccl_transport nccl_stand_in fusedstep_cli)
endif()
