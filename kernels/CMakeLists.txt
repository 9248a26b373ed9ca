# Each of these is compiled once for Kokkos and once for each instruction set.
set(kernel_sources
  codec/stage_kernels.cpp
  core/traffic_kernels.cpp
  optim/step_kernels.cpp
  reduce/range_check_kernels.cpp)

fusedstep_add_layer(kernels
  codec/codec_info.cpp
  core/arena.cpp
  core/buffer.cpp
  core/chunks.cpp
  core/simd.cpp
  core/tensor.cpp
  core/traffic.cpp
  optim/optimizer.cpp
  optim/settings.cpp
  optim/step_result.cpp
  optim/written_arrays.cpp)

function(fusedstep_add_kernel_objects target)
  add_library(${target} OBJECT ${ARGN})
  fusedstep_compile_options(${target})
  fusedstep_use_headers(${target} PRIVATE kernels)
  target_sources(fusedstep_kernels PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

# The only files of the library that include Kokkos.
fusedstep_add_kernel_objects(fusedstep_portable core/executor.cpp launch/shares.cpp ${kernel_sources})
target_link_libraries(fusedstep_portable PRIVATE Kokkos::kokkos)
target_link_libraries(fusedstep_kernels PRIVATE $<LINK_ONLY:Kokkos::kokkos>)
if("CUDA" IN_LIST Kokkos_DEVICES AND NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  target_compile_options(fusedstep_portable PRIVATE --fmad=false --expt-relaxed-constexpr)
endif()

# Always optimised: a helper left out of line could be shared with another instruction set's build.
function(fusedstep_add_instruction_set name backend)
  fusedstep_add_kernel_objects(fusedstep_${name} ${kernel_sources})
  target_compile_definitions(fusedstep_${name} PRIVATE FUSEDSTEP_SIMD_BACKEND=${backend})
  target_compile_options(fusedstep_${name} PRIVATE -O3 ${ARGN})
  set_property(GLOBAL APPEND PROPERTY fusedstep_instruction_sets ${name})
endfunction()

fusedstep_add_instruction_set(baseline Baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  fusedstep_add_instruction_set(avx2 Avx2 -mavx2 -mpopcnt)
  fusedstep_add_instruction_set(avx512 Avx512
    -mavx512f -mavx512dq -mavx512bw -mavx512vl -mpopcnt -mprefer-vector-width=512)
endif()

fusedstep_publish_layer(kernels HEADERS
  codec/codec_info.hpp
  core/arena.hpp
  core/buffer.hpp
  core/executor.hpp
  core/simd.hpp
  core/tensor.hpp
  optim/optimizer.hpp
  optim/settings.hpp
  optim/step_result.hpp)
