# Each of these is compiled for Kokkos, for each instruction set, and for the emulated GPU.
set(kernel_sources
  codec/decode_kernels.cpp
  codec/encode_kernels.cpp
  codec/range_check_kernels.cpp
  codec/reduce_kernels.cpp
  codec/rescale_kernels.cpp
  core/conversion_kernels.cpp
  core/traffic_kernels.cpp
  dense/bowl_kernels.cpp
  dense/product_kernels.cpp
  dense/sample_kernels.cpp
  optim/prologue_kernels.cpp
  optim/update_kernels.cpp)

fusedstep_add_layer(kernels
  codec/codec.cpp
  codec/codec_info.cpp
  codec/layout.cpp
  core/arena.cpp
  core/buffer.cpp
  core/chunks.cpp
  core/conversion.cpp
  core/data_type.cpp
  core/error.cpp
  core/simd.cpp
  core/tensor.cpp
  core/traffic.cpp
  dense/bowl.cpp
  dense/perceptron.cpp
  emulator/fiber.cpp
  emulator/gpu.cpp
  emulator/lanes.cpp
  optim/group_settings.cpp
  optim/multi_tensor_adam.cpp
  optim/optimizer.cpp
  optim/saved_state.cpp
  optim/schedule.cpp
  optim/settings.cpp
  optim/step_options.cpp
  optim/step_plan.cpp
  optim/step_result.cpp
  optim/storage.cpp
  optim/written_arrays.cpp)

function(fusedstep_add_kernel_objects target)
  add_library(${target} OBJECT ${ARGN})
  fusedstep_compile_options(${target})
  fusedstep_use_headers(${target} PRIVATE kernels)
  target_sources(fusedstep_kernels PRIVATE $<TARGET_OBJECTS:${target}>)
  # A kernel's code must not depend on its neighbours. Only the linter reads them as one file.
  if(NOT CMAKE_UNITY_BUILD_BATCH_SIZE STREQUAL "0")
    set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  endif()
endfunction()

# The only files of the library that include Kokkos.
fusedstep_add_kernel_objects(fusedstep_portable
  core/device.cpp core/executor.cpp launch/shares.cpp ${kernel_sources})
fusedstep_use_kokkos(fusedstep_portable)
target_link_libraries(fusedstep_kernels PRIVATE $<LINK_ONLY:Kokkos::kokkos>)

# A misaligned access stops it, as it would a GPU.
fusedstep_add_kernel_objects(fusedstep_emulated ${kernel_sources})
target_compile_definitions(fusedstep_emulated PRIVATE FUSEDSTEP_EMULATED_WARPS)
target_compile_options(fusedstep_emulated PRIVATE -O1 -fsanitize=alignment -fsanitize-undefined-trap-on-error)

# Always optimised: a helper left out of line could be shared with another instruction set's build.
function(fusedstep_add_instruction_set name backend)
  fusedstep_add_kernel_objects(fusedstep_${name} ${kernel_sources})
  target_compile_definitions(fusedstep_${name} PRIVATE FUSEDSTEP_SIMD_BACKEND=${backend})
  target_compile_options(fusedstep_${name} PRIVATE -O3 ${ARGN})
  set_property(GLOBAL APPEND PROPERTY fusedstep_instruction_sets ${name})
endfunction()

fusedstep_add_instruction_set(baseline Baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # On x86, GCC does not interleave the work on several vectors unless it is told to.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    set(interleave -fschedule-insns -fsched-pressure)
  endif()
  fusedstep_add_instruction_set(avx2 Avx2 ${interleave} -mavx2 -mfma -mpopcnt)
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
  core/simd.hpp
  core/tensor.hpp
  core/verdict.hpp
  optim/multi_tensor_adam.hpp
  optim/optimizer.hpp
  optim/saved_state.hpp
  optim/schedule.hpp
  optim/settings.hpp
  optim/step_options.hpp
  optim/step_result.hpp)
