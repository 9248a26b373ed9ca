# Finds the libraries of scripts/dependencies.txt, for the build and for set-up's probe alike.

# Sets minimum_<name> for each row of the table.
file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/../dependencies.txt" dependency_rows REGEX "^[A-Za-z]")
foreach(row IN LISTS dependency_rows)
  string(REGEX MATCH "^([^ ]+) +([^ ]+)" row "${row}")
  set(minimum_${CMAKE_MATCH_1} ${CMAKE_MATCH_2})
endforeach()

set(missing_dependencies "")

macro(fusedstep_require name)
  if(NOT (${ARGN}))
    list(APPEND missing_dependencies ${name})
  endif()
endmacro()

macro(fusedstep_find_for_kernels)
  fusedstep_require(compiler NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU"
                    OR CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL minimum_compiler)
  # PATHS are searched last, so a site's own Kokkos wins over the one that set-up unpacked.
  # No version is asked for, since Kokkos may take a newer major version for a mismatch.
  if(NOT TARGET Kokkos::kokkos)
    set(private_prefix "$ENV{FUSEDSTEP_PREFIX}")
    if(NOT private_prefix)
      set(private_prefix "$ENV{HOME}/.local/share/fusedstep")
    endif()
    find_package(Kokkos QUIET CONFIG PATHS "${private_prefix}/kokkos/usr")
    fusedstep_require(Kokkos Kokkos_FOUND AND Kokkos_VERSION VERSION_GREATER_EQUAL minimum_Kokkos)
  endif()
endmacro()

macro(fusedstep_find_for_mpi)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI ${minimum_MPI} QUIET COMPONENTS CXX)
endmacro()

macro(fusedstep_find_for_reference)
  find_path(Random123_INCLUDE_DIR Random123/philox.h)
  fusedstep_require(Random123 Random123_INCLUDE_DIR)
endmacro()

macro(fusedstep_find_for_program)
  find_package(Boost ${minimum_Boost} QUIET CONFIG COMPONENTS json)
  fusedstep_require(Boost TARGET Boost::json)
  foreach(package benchmark CLI11 fmt)
    find_package(${package} ${minimum_${package}} QUIET CONFIG)
    fusedstep_require(${package} ${package}_FOUND)
  endforeach()
  find_package(ZLIB ${minimum_zlib} QUIET)
  fusedstep_require(zlib ZLIB_FOUND)
  find_path(xxHash_INCLUDE_DIR xxhash.h)
  fusedstep_require(xxHash xxHash_INCLUDE_DIR)
  fusedstep_find_for_reference()
endmacro()

# The first python3 on PATH is often a private one that lacks the distribution's modules.
function(fusedstep_find_test_python)
  find_program(first_python python3 NO_CACHE)
  foreach(python IN ITEMS "${FUSEDSTEP_TEST_PYTHON}" "${first_python}" /usr/bin/python3)
    execute_process(COMMAND "${python}" -c "import pytest, jsonschema"
                    RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
    if(status EQUAL 0)
      set(test_python "${python}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

macro(fusedstep_find_for_tests)
  find_package(GTest ${minimum_GTest} QUIET CONFIG)
  fusedstep_require(GTest TARGET GTest::gmock)
  if(FUSEDSTEP_BUILD_PROGRAM)
    fusedstep_find_test_python()
    fusedstep_require(pytest test_python)
  else()
    fusedstep_find_for_reference()
  endif()
endmacro()

function(fusedstep_stop_if_missing)
  set(lines "")
  foreach(name IN LISTS missing_dependencies)
    string(APPEND lines "  ${name} ${minimum_${name}} or newer\n")
  endforeach()
  if(lines)
    message(FATAL_ERROR "fusedstep needs:\n${lines}Run scripts/setup, or name a site's own copies "
                        "in CMAKE_PREFIX_PATH. See docs/building.md.")
  endif()
endfunction()
