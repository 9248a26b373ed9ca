include(GoogleTest)

# Open MPI's consent to run as root and on fewer cores than ranks. Other launchers ignore these.
set(test_environment
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_mpi_yield_when_idle=1
  OMP_WAIT_POLICY=passive)
set(known_leaks
  "LSAN_OPTIONS=print_suppressions=0:suppressions='${CMAKE_CURRENT_SOURCE_DIR}/support/known_leaks.txt'")
list(APPEND test_environment "${known_leaks}")
# MPI libraries leak by design, so only tests without a launcher look for leaks.
set(launcher_environment ${test_environment} ASAN_OPTIONS=detect_leaks=0)
separate_arguments(preflags UNIX_COMMAND "${MPIEXEC_PREFLAGS}")
separate_arguments(postflags UNIX_COMMAND "${MPIEXEC_POSTFLAGS}")

# Compiles the files that include Kokkos by themselves, since a Kokkos with CUDA sends all files of a
# target to nvcc.
function(fusedstep_add_kokkos_objects target)
  add_library(${target} OBJECT ${ARGN})
  fusedstep_compile_options(${target})
  fusedstep_lower_optimisation(${target} -O1)
  fusedstep_use_headers(${target} PRIVATE ctest)
  target_link_libraries(${target} PRIVATE fusedstep_emulator fusedstep_reference GTest::gmock)
  if(FUSEDSTEP_KOKKOS)
    fusedstep_use_kokkos(${target})
    target_compile_definitions(${target} PRIVATE FUSEDSTEP_HAS_KOKKOS)
  endif()
endfunction()

fusedstep_add_kokkos_objects(fusedstep_test_main support/main.cpp)
target_link_libraries(fusedstep_test_main PRIVATE $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
fusedstep_find_sources(support_sources support/*.cpp EXCEPT support/main.cpp support/planted_clock.cpp)
add_library(fusedstep_test_support STATIC ${support_sources} $<TARGET_OBJECTS:fusedstep_test_main>)
fusedstep_compile_options(fusedstep_test_support)
fusedstep_use_headers(fusedstep_test_support PUBLIC ctest)
target_link_libraries(fusedstep_test_support PUBLIC fusedstep_emulator fusedstep_reference GTest::gmock)
if(kokkos_has_gpu)
  target_compile_definitions(fusedstep_test_support PRIVATE FUSEDSTEP_HAS_KOKKOS_GPU)
endif()
if(cuda_runtime)
  fusedstep_use_cuda_runtime(fusedstep_test_support)
  target_compile_definitions(fusedstep_test_support PRIVATE FUSEDSTEP_HAS_CUDA_RUNTIME)
endif()
if(FUSEDSTEP_HAS_CUDA)
  target_compile_definitions(fusedstep_test_support PRIVATE FUSEDSTEP_HAS_PLAIN_CUDA)
endif()

# A GoogleTest program of the files *_test.cpp in one folder, whose name its cases carry as a label.
# SOURCES adds other files, and EXCEPT leaves some out.
function(fusedstep_add_tests label)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" NAME "SOURCES;EXCEPT;LINK")
  if(NOT arg_NAME)
    set(arg_NAME ${label})
  endif()
  set(program ${arg_NAME}_tests)
  fusedstep_find_sources(tests ${label}/*_test.cpp EXCEPT ${arg_EXCEPT})
  add_executable(${program} ${tests} ${arg_SOURCES})
  fusedstep_compile_options(${program})
  # Only these two loop over values themselves. The time of the others goes into the libraries.
  if(label MATCHES "^(kernels|comm)$")
    fusedstep_lower_optimisation(${program} -O1)
  else()
    fusedstep_lower_optimisation(${program} -Og)
  endif()
  fusedstep_use_headers(${program} PRIVATE ctest)
  target_link_libraries(${program} PRIVATE ${arg_LINK})
  gtest_discover_tests(${program} TEST_PREFIX ${label}. NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
                       DISCOVERY_TIMEOUT 60 PROPERTIES LABELS ${label} TIMEOUT 300
                       ENVIRONMENT "${known_leaks}")
endfunction()

fusedstep_add_tests(reference LINK fusedstep_reference GTest::gmock_main)
fusedstep_add_tests(kernels EXCEPT kernels/kokkos_test.cpp kernels/sqrt_test.cpp
  LINK fusedstep_test_support fusedstep_limits)
if(FUSEDSTEP_KOKKOS)
  fusedstep_add_kokkos_objects(kernels_kokkos_tests kernels/kokkos_test.cpp)
  target_sources(kernels_tests PRIVATE $<TARGET_OBJECTS:kernels_kokkos_tests>)
endif()
if(TARGET fusedstep_kernels_avx512)
  add_library(sqrt_avx512 OBJECT kernels/sqrt_avx512.cpp)
  fusedstep_use_headers(sqrt_avx512 PRIVATE ctest)
  fusedstep_use_headers(sqrt_avx512 PRIVATE kernels)
  target_compile_features(sqrt_avx512 PRIVATE cxx_std_20)
  target_compile_options(sqrt_avx512 PRIVATE $<TARGET_PROPERTY:fusedstep_kernels_avx512,COMPILE_OPTIONS>)
  target_sources(kernels_tests PRIVATE kernels/sqrt_test.cpp $<TARGET_OBJECTS:sqrt_avx512>)
endif()
fusedstep_add_tests(comm SOURCES comm/world.cpp EXCEPT comm/mpi_transport_test.cpp comm/ring_test.cpp
  LINK fusedstep_test_support fusedstep_comm)
if(FUSEDSTEP_HAS_MPI)
  target_sources(comm_tests PRIVATE comm/mpi_transport_test.cpp comm/ring_test.cpp)
endif()

fusedstep_add_tests(tune SOURCES comm/world.cpp LINK fusedstep_test_support fusedstep_tune)

if(FUSEDSTEP_HAS_HDF5)
  fusedstep_add_tests(checkpoint SOURCES comm/world.cpp LINK fusedstep_test_support fusedstep_checkpoint)
endif()

# The programs of the released manual use Kokkos.
if(FUSEDSTEP_KOKKOS)
  fusedstep_add_tests(release SOURCES comm/world.cpp LINK fusedstep_test_support fusedstep::checkpoint fusedstep::tune)
  target_compile_definitions(release_tests PRIVATE
    "FUSEDSTEP_RELEASED_FILES=\"${CMAKE_CURRENT_SOURCE_DIR}/release/version_1\"")
endif()

get_property(instruction_sets GLOBAL PROPERTY fusedstep_instruction_sets)
foreach(set IN LISTS instruction_sets)
  add_test(NAME kernels.own_symbols.${set}
           COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" -DTAG=${set}
                   "-DOBJECTS=$<TARGET_OBJECTS:fusedstep_kernels_${set}>;$<TARGET_OBJECTS:fusedstep_limits_${set}>"
                   -P "${CMAKE_CURRENT_SOURCE_DIR}/kernels/own_symbols.cmake")
  set_tests_properties(kernels.own_symbols.${set} PROPERTIES LABELS kernels)
endforeach()

# Runs a GoogleTest program on each of some numbers of ranks, without the tests that match `but`.
function(fusedstep_test_on_ranks label but)
  foreach(ranks IN LISTS ARGN)
    add_test(NAME ${label}.ranks_${ranks}
             COMMAND "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${preflags}
                     $<TARGET_FILE:${label}_tests> ${postflags} --gtest_brief=1 --gtest_filter=-${but})
    set_tests_properties(${label}.ranks_${ranks} PROPERTIES LABELS "${label};mpi" PROCESSORS ${ranks}
      TIMEOUT 900 ENVIRONMENT "${launcher_environment};FUSEDSTEP_TEST_RANKS=${ranks}")
  endforeach()
endfunction()

if(FUSEDSTEP_HAS_MPI)
  if(FUSEDSTEP_KOKKOS)
    fusedstep_test_on_ranks(release "" 2)
  endif()
  fusedstep_test_on_ranks(tune *Noise* 3)
  # No kernel knows of ranks, so one number of them is enough for all back ends. The others take
  # AVX2, and the emulated GPU keeps only the tests that are about it.
  set(slow Plan*:*/openmp:*/portable:*/sse2:*/avx512)
  set(emulated_in_full On/Exchange.*/emulated:On/Collectives.*/emulated)
  if(FUSEDSTEP_SANITIZED)
    fusedstep_test_on_ranks(comm ${slow}:${emulated_in_full} 4)
  else()
    fusedstep_test_on_ranks(comm Plan* 3)
    fusedstep_test_on_ranks(comm ${slow}:${emulated_in_full} 2 4)
    fusedstep_test_on_ranks(comm ${slow}:*/emulated:*RankThatStalls:*OneRankSlow 8)
  endif()
  if(FUSEDSTEP_HAS_HDF5)
    fusedstep_test_on_ranks(checkpoint "" 2 3)
  endif()
endif()

include(nccl/Tests.cmake)
include(gpu/Tests.cmake)

# Built only on request. They put these sources before the linter.
add_executable(consumer_in_tree EXCLUDE_FROM_ALL consumer/main.cpp)
target_link_libraries(consumer_in_tree PRIVATE fusedstep::checkpoint fusedstep::tune fusedstep::emulator)
target_compile_definitions(consumer_in_tree PRIVATE $<$<BOOL:${FUSEDSTEP_KOKKOS}>:HAS_KOKKOS>)
add_executable(bits_in_tree EXCLUDE_FROM_ALL consumer/subdirectory/bits.cpp)
target_link_libraries(bits_in_tree PRIVATE fusedstep_comm)
add_subdirectory(../docs/examples examples EXCLUDE_FROM_ALL)

file(CONFIGURE OUTPUT consumer_settings.cmake @ONLY CONTENT [=[
set(CMAKE_CXX_COMPILER [[@CMAKE_CXX_COMPILER@]] CACHE FILEPATH "")
set(CMAKE_CXX_COMPILER_LAUNCHER [[@CMAKE_CXX_COMPILER_LAUNCHER@]] CACHE STRING "")
set(CMAKE_CXX_FLAGS [[@CMAKE_CXX_FLAGS@]] CACHE STRING "")
set(CMAKE_PREFIX_PATH [[@CMAKE_PREFIX_PATH@]] CACHE STRING "")
set(Kokkos_DIR [[@Kokkos_DIR@]] CACHE PATH "")
]=])
add_test(NAME consumer.libraries
         COMMAND "${CMAKE_COMMAND}" "-DBUILD=${PROJECT_BINARY_DIR}"
                 -P "${CMAKE_CURRENT_SOURCE_DIR}/consumer/install_and_run.cmake")
set_tests_properties(consumer.libraries PROPERTIES LABELS consumer TIMEOUT 600)

if(NOT FUSEDSTEP_BUILD_PROGRAM)
  return()
endif()

fusedstep_add_tests(results LINK fusedstep_results GTest::gmock_main)

fusedstep_add_tests(suite SOURCES comm/world.cpp LINK fusedstep_test_support fusedstep_suite)
if(FUSEDSTEP_HAS_MPI)
  fusedstep_test_on_ranks(suite Examination*:Schedule*:Topology* 5)
endif()

add_library(region_tool MODULE suite/region_tool.cpp)
add_library(stand_in_driver MODULE suite/stand_in_driver.cpp)
set_target_properties(stand_in_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY cuda_stand_in)
# Launchers and shells load this one too, and they have no sanitizer.
add_library(planted_clock MODULE support/planted_clock.cpp)
target_compile_options(planted_clock PRIVATE -fno-sanitize=all)
target_link_options(planted_clock PRIVATE -fno-sanitize=all)

# One pytest file. It counts as skipped if none of its cases could run. Its files go in the build
# folder, which ranks on other nodes can see.
function(fusedstep_add_pytest folder name)
  add_test(NAME ${folder}.${name}
           COMMAND "${test_python}" -B -m pytest -q -rs -p no:cacheprovider
                   "--basetemp=${CMAKE_CURRENT_BINARY_DIR}/${folder}.${name}"
                   "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/test_${name}.py")
  set(environment ${test_environment})
  if("mpi" IN_LIST ARGN)
    set(environment ${launcher_environment})
    foreach(part EXECUTABLE NUMPROC_FLAG PREFLAGS POSTFLAGS)
      list(APPEND environment "MPIEXEC_${part}=${MPIEXEC_${part}}")
    endforeach()
  endif()
  list(APPEND environment "CMAKE_COMMAND=${CMAKE_COMMAND}" "FUSEDSTEP=$<TARGET_FILE:fusedstep>"
       "FUSEDSTEP_REGION_TOOL=$<TARGET_FILE:region_tool>"
       "FUSEDSTEP_STAND_IN_DRIVER=$<TARGET_FILE:stand_in_driver>"
       "FUSEDSTEP_PLANTED_CLOCK=$<TARGET_FILE:planted_clock>")
  set_tests_properties(${folder}.${name} PROPERTIES LABELS "${folder};${ARGN}" TIMEOUT 3000
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in " ENVIRONMENT "${environment}")
endfunction()

foreach(name accept bad_input benchmarks comm devices google_benchmark gpu_drivers gradients
             kernel_launchers models optimizers outputs plans profiles replay reproduce searches
             timing_hazards train train_data verify)
  fusedstep_add_pytest(suite ${name})
endforeach()
include(fuzz/Tests.cmake)
foreach(name compare evidence export history matching page planted shares written_files)
  fusedstep_add_pytest(results ${name})
endforeach()
foreach(name cases flags formats)
  fusedstep_add_pytest(release ${name})
endforeach()
fusedstep_add_pytest(suite device_code)
fusedstep_add_pytest(suite weights)
fusedstep_add_pytest(suite weights_in_pytorch)
fusedstep_add_pytest(consumer configure)
fusedstep_add_pytest(consumer package mpi)
fusedstep_add_pytest(consumer subdirectory)
fusedstep_add_pytest(scripts nightly)
fusedstep_add_pytest(scripts retests)
fusedstep_add_pytest(scripts check_gpu mpi)
fusedstep_add_pytest(scripts check_ptx)
fusedstep_add_pytest(scripts quickstart)
fusedstep_add_pytest(scripts setup)
fusedstep_add_pytest(scripts stages)
fusedstep_add_pytest(scripts tree)
if(FUSEDSTEP_HAS_HDF5)
  fusedstep_add_pytest(checkpoint resume)
  fusedstep_add_pytest(checkpoint damage)
  fusedstep_add_pytest(checkpoint files)
  fusedstep_add_pytest(checkpoint leftovers)
  fusedstep_add_pytest(checkpoint packed)
  fusedstep_add_pytest(checkpoint same_run)
  fusedstep_add_pytest(checkpoint reproduce_checkpoint)
  fusedstep_add_pytest(checkpoint recipe)
  if(FUSEDSTEP_HAS_MPI)
    fusedstep_add_pytest(checkpoint other_ranks mpi)
    fusedstep_add_pytest(checkpoint kills mpi)
  endif()
else()
  fusedstep_add_pytest(checkpoint no_hdf5)
endif()
if(FUSEDSTEP_HAS_MPI)
  fusedstep_add_pytest(suite device_ranks mpi)
  if(fusedstep_on_stand_in)
    set_property(TEST suite.device_ranks APPEND PROPERTY ENVIRONMENT
                 "FUSEDSTEP_ON_STAND_IN=${fusedstep_on_stand_in}")
  endif()
  fusedstep_add_pytest(release ranks mpi)
  fusedstep_add_pytest(results computations mpi)
  fusedstep_add_pytest(suite ranks mpi)
  fusedstep_add_pytest(suite reproduce_ranks mpi)
  fusedstep_add_pytest(suite sweep mpi)
  fusedstep_add_pytest(suite sweep_verdicts mpi)
  fusedstep_add_pytest(suite tune_ranks mpi)
  fusedstep_add_pytest(suite train_ranks mpi)
  fusedstep_add_pytest(scripts shaped_link mpi)
  fusedstep_add_pytest(cluster fleet mpi)
  fusedstep_add_pytest(cluster launchers mpi)
  fusedstep_add_pytest(cluster lost_ranks mpi)
  fusedstep_add_pytest(cluster slurm mpi)
  # Their hosts share this machine's CPUs, and must still answer in time.
  set_tests_properties(cluster.fleet cluster.slurm PROPERTIES RUN_SERIAL ON)
  set_tests_properties(cluster.lost_ranks suite.ranks PROPERTIES COST 90)
endif()
# ctest starts the tests of the highest cost first, so that none of the long ones runs alone at the end.
set_tests_properties(consumer.subdirectory consumer.package suite.accept PROPERTIES COST 60)
