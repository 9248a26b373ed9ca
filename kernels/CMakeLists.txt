include(../scripts/cmake/Backends.cmake)

# Each of these is compiled once for each back end.
fusedstep_find_sources(kernel_sources */*_kernels.cpp)
# These are the only files of the library that include Kokkos.
set(kokkos_sources core/device.cpp core/executor.cpp launch/shares.cpp)
fusedstep_find_sources(host_sources */*.cpp EXCEPT ${kernel_sources} ${kokkos_sources})
fusedstep_add_layer(kernels ${host_sources})

fusedstep_lower_optimisation(fusedstep_kernels -O2)
target_compile_definitions(fusedstep_kernels PRIVATE "FUSEDSTEP_BASELINE_NAME=\"${baseline_name}\"")

# The objects of one back end: all kernels, and any other sources that are given.
function(fusedstep_add_backend name)
  add_library(fusedstep_${name} OBJECT ${kernel_sources} ${ARGN})
  fusedstep_compile_options(fusedstep_${name})
  fusedstep_use_headers(fusedstep_${name} PRIVATE kernels)
  # A kernel is inlined whole, so GCC's passes between functions find nothing but take time. Nor
  # does a second search for loads after register allocation.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT "CUDA" IN_LIST Kokkos_DEVICES)
    target_compile_options(fusedstep_${name} PRIVATE
      -fno-ipa-cp -fno-ipa-icf -fno-ipa-modref -fno-ipa-sra -fno-partial-inlining -fno-gcse-after-reload)
  endif()
  target_sources(fusedstep_kernels PRIVATE $<TARGET_OBJECTS:fusedstep_${name}>)
  string(TOUPPER ${name} upper)
  target_compile_definitions(fusedstep_kernels PUBLIC $<BUILD_INTERFACE:FUSEDSTEP_BUILT_${upper}>)
endfunction()

fusedstep_add_backend(portable ${kokkos_sources})
fusedstep_use_kokkos(fusedstep_portable)
target_link_libraries(fusedstep_kernels PRIVATE $<LINK_ONLY:Kokkos::kokkos>)
if("CUDA" IN_LIST Kokkos_DEVICES)
  set_target_properties(fusedstep_portable PROPERTIES UNITY_BUILD OFF)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # A second, narrower vector loop for the last two or three values would only slow the build.
  target_compile_options(fusedstep_portable PRIVATE --param=vect-epilogues-nomask=0)
endif()

if("emulated" IN_LIST backends)
  fusedstep_add_backend(emulated)
  target_compile_definitions(fusedstep_emulated PRIVATE FUSEDSTEP_EMULATED_WARPS)
  target_compile_definitions(fusedstep_portable PRIVATE FUSEDSTEP_BUILT_EMULATED)
  # A misaligned access stops it, as it would a GPU.
  target_compile_options(fusedstep_emulated PRIVATE -O1 -fsanitize=alignment -fsanitize-undefined-trap-on-error)
endif()

# Always optimised: a helper left out of line could be shared with another instruction set's build.
function(fusedstep_add_instruction_set name backend)
  fusedstep_add_backend(${name})
  target_compile_definitions(fusedstep_${name} PRIVATE FUSEDSTEP_SIMD_BACKEND=${backend})
  target_compile_options(fusedstep_${name} PRIVATE $<IF:$<BOOL:${FUSEDSTEP_SANITIZED}>,-O1,-O3> -finline ${ARGN})
  set_property(GLOBAL APPEND PROPERTY fusedstep_instruction_sets ${name})
endfunction()

# On x86, GCC does not interleave the work on several vectors unless it is told to.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(interleave -fschedule-insns -fsched-pressure)
endif()
if(baseline_name IN_LIST backends)
  fusedstep_add_instruction_set(baseline Baseline)
endif()
if("avx2" IN_LIST backends)
  fusedstep_add_instruction_set(avx2 Avx2 ${interleave} -mavx2 -mfma -mpopcnt)
endif()
if("avx512" IN_LIST backends)
  fusedstep_add_instruction_set(avx512 Avx512 ${interleave}
    -mavx512f -mavx512dq -mavx512bw -mavx512vl -mpopcnt -mprefer-vector-width=512)
endif()

fusedstep_publish_layer(kernels HEADERS
  codec/codec.hpp
  codec/codec_info.hpp
  codec/encoding.hpp
  core/arena.hpp
  core/buffer.hpp
  core/convert.hpp
  core/data_type.hpp
  core/executor.hpp
  core/overflow_flag.hpp
  core/parameter_info.hpp
  core/simd.hpp
  core/state_dict.hpp
  core/tensor.hpp
  optim/multi_tensor_adam.hpp
  optim/optimizer.hpp
  optim/saved_state.hpp
  optim/schedule.hpp
  optim/settings.hpp
  optim/step_options.hpp
  optim/step_result.hpp)
