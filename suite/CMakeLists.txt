# Plans are compiled in, so that the program needs no files beside it.
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
foreach(name quick full strong_scaling weak_scaling codec_accuracy gate)
  file(READ plans/${name}.json text)
  string(APPEND plans "{\"${name}\", R\"text(${text})text\"},")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS plans/${name}.json)
endforeach()
install(DIRECTORY plans DESTINATION "${CMAKE_INSTALL_DATADIR}/fusedstep" FILES_MATCHING PATTERN *.json)
install(FILES verify/digests.json DESTINATION "${CMAKE_INSTALL_DATADIR}/fusedstep")
file(READ verify/digests.json published_digests)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS verify/digests.json)
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
string(STRIP "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}}" compiler_flags)
set(cuda_version "")
set(plain_cuda_architectures "")
if(cuda_runtime)
  set(cuda_version "${CUDAToolkit_VERSION_MAJOR}.${CUDAToolkit_VERSION_MINOR}")
endif()
if(FUSEDSTEP_HAS_CUDA)
  set(plain_cuda_architectures "${cuda_architectures}")
endif()
configure_file(build_info.cpp.in "${generated}/build_info.cpp" @ONLY)
add_custom_target(fusedstep_commit
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DOUTPUT=${generated}/commit.cpp"
          -P "${PROJECT_SOURCE_DIR}/scripts/cmake/WriteCommit.cmake"
  BYPRODUCTS "${generated}/commit.cpp" VERBATIM)

# These loop over the values of a model, a message or a data set.
set(loop_sources
  accept/link_probe.cpp
  bench/check.cpp
  bench/exchange_twin.cpp
  bench/gradient_study.cpp
  bench/native_collective.cpp
  bench/slices.cpp
  bench/step_inputs.cpp
  bench/step_twin.cpp
  models/gradient_files.cpp
  models/model_digest.cpp
  models/safetensors.cpp
  models/synthetic.cpp
  text_digest.cpp
  train/classification_task.cpp
  train/data_set.cpp
  train/idx.cpp)
# These are the only files of the program that call OpenMP, Kokkos or CUDA, and their stand-ins.
set(runtime_sources bench/plain_cuda.cpp job/runtime.cpp
  job/cuda_devices.cpp job/no_cuda_devices.cpp job/kokkos_runtime.cpp job/no_kokkos_runtime.cpp)
fusedstep_find_sources(sources *.cpp accept/*.cpp bench/*.cpp cases/*.cpp job/*.cpp launch/*.cpp
  models/*.cpp plans/*.cpp replay/*.cpp reproduce/*.cpp sweep/*.cpp train/*.cpp verify/*.cpp
  EXCEPT ${loop_sources} ${runtime_sources} accept/point_to_point.cpp accept/point_to_point_no_mpi.cpp)
fusedstep_add_layer(suite "${generated}/build_info.cpp" "${generated}/commit.cpp" ${sources})
if(FUSEDSTEP_HAS_MPI)
  target_sources(fusedstep_suite PRIVATE accept/point_to_point.cpp)
else()
  target_sources(fusedstep_suite PRIVATE accept/point_to_point_no_mpi.cpp)
endif()
set_source_files_properties("${generated}/commit.cpp" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
fusedstep_compile_quickly(fusedstep_suite)
# Smaller units than elsewhere, so that an edit here is compiled in seconds.
if(CMAKE_UNITY_BUILD_BATCH_SIZE GREATER 20)
  set_target_properties(fusedstep_suite PROPERTIES UNITY_BUILD_BATCH_SIZE 20)
endif()
add_dependencies(fusedstep_suite fusedstep_commit)
set(lower_layers fusedstep_checkpoint fusedstep_limits fusedstep_reference fusedstep_results fusedstep_tune)
target_link_libraries(fusedstep_suite PUBLIC ${lower_layers} PRIVATE benchmark::benchmark PkgConfig::HWLOC ZLIB::ZLIB)

add_library(fusedstep_suite_loops OBJECT ${loop_sources})
fusedstep_compile_options(fusedstep_suite_loops)
fusedstep_lower_optimisation(fusedstep_suite_loops -O2 EXCEPT bench/native_collective.cpp models/synthetic.cpp)
fusedstep_use_headers(fusedstep_suite_loops PRIVATE suite)
target_compile_definitions(fusedstep_suite_loops PRIVATE XXH_INLINE_ALL)
target_link_libraries(fusedstep_suite_loops PRIVATE ${lower_layers} ZLIB::ZLIB)
target_include_directories(fusedstep_suite_loops SYSTEM PRIVATE
  "${xxHash_INCLUDE_DIR}" "${Random123_INCLUDE_DIR}")
target_sources(fusedstep_suite PRIVATE $<TARGET_OBJECTS:fusedstep_suite_loops>)

# Adds an object library to the program, so that a runtime's flags reach only the files that need them.
function(fusedstep_add_suite_objects target)
  add_library(${target} OBJECT ${ARGN})
  fusedstep_compile_options(${target})
  fusedstep_use_headers(${target} PRIVATE suite)
  fusedstep_use_headers(${target} PRIVATE kernels)
  target_sources(fusedstep_suite PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

fusedstep_add_suite_objects(fusedstep_runtime job/runtime.cpp)
target_link_libraries(fusedstep_runtime PRIVATE $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
if(cuda_runtime)
  target_sources(fusedstep_runtime PRIVATE job/cuda_devices.cpp)
  fusedstep_use_cuda_runtime(fusedstep_runtime)
  target_link_libraries(fusedstep_suite PRIVATE ${CMAKE_DL_LIBS})
else()
  target_sources(fusedstep_runtime PRIVATE job/no_cuda_devices.cpp)
endif()
if(FUSEDSTEP_KOKKOS)
  fusedstep_add_suite_objects(fusedstep_kokkos_runtime job/kokkos_runtime.cpp)
  fusedstep_use_kokkos(fusedstep_kokkos_runtime)
else()
  target_sources(fusedstep_runtime PRIVATE job/no_kokkos_runtime.cpp)
endif()
# The baseline's kernel goes through whichever CUDA compiler the build has.
if(FUSEDSTEP_HAS_CUDA)
  fusedstep_compile_with_nvcc(baseline fusedstep_baseline_cuda SOURCES bench/plain_cuda.cpp HEADERS suite kernels)
  target_sources(fusedstep_suite PRIVATE "${baseline}")
elseif(kokkos_has_cuda)
  target_sources(fusedstep_kokkos_runtime PRIVATE bench/plain_cuda.cpp)
else()
  target_sources(fusedstep_runtime PRIVATE bench/plain_cuda.cpp)
endif()

fusedstep_find_sources(results_cli_sources cli/results/*.cpp EXCEPT cli/results/main.cpp)
add_library(fusedstep_results_cli STATIC ${results_cli_sources})
fusedstep_compile_options(fusedstep_results_cli)
fusedstep_use_headers(fusedstep_results_cli PUBLIC suite)
target_link_libraries(fusedstep_results_cli PUBLIC fusedstep_results PRIVATE CLI11::CLI11)

fusedstep_find_sources(cli_sources cli/*.cpp EXCEPT cli/first_affinity.cpp)
add_library(fusedstep_cli OBJECT ${cli_sources})
fusedstep_compile_options(fusedstep_cli)
target_link_libraries(fusedstep_cli PUBLIC fusedstep_suite fusedstep_results_cli CLI11::CLI11)

# Reading flags is slow to compile, and never timed.
foreach(target fusedstep_cli fusedstep_results_cli)
  fusedstep_compile_quickly(${target})
endforeach()

add_executable(fusedstep cli/first_affinity.cpp)
target_link_libraries(fusedstep PRIVATE fusedstep_cli)
add_executable(fusedstep-results cli/results/main.cpp)
fusedstep_compile_options(fusedstep-results)
target_link_libraries(fusedstep-results PRIVATE fusedstep_results_cli)
set_target_properties(fusedstep fusedstep-results PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
install(TARGETS fusedstep fusedstep-results)
