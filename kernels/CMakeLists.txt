include(../scripts/cmake/Backends.cmake)
if(NOT FUSEDSTEP_BUILD_EMULATOR)
  list(REMOVE_ITEM backends emulated)
endif()
include(../scripts/cmake/Kernels.cmake)

# The library that consumers link. The limit loops and the emulator are not part of it.
fusedstep_find_sources(limit_kernels limits/*_kernels.cpp)
fusedstep_find_sources(limit_sources limits/*.cpp EXCEPT ${limit_kernels})
fusedstep_find_sources(emulator_sources emulator/*.cpp EXCEPT emulator/executor.cpp)
fusedstep_find_sources(kernel_sources */*_kernels.cpp EXCEPT ${limit_kernels})
fusedstep_find_sources(runtime_sources runtime/*.cpp)
fusedstep_find_sources(host_sources */*.cpp EXCEPT ${kernel_sources} ${runtime_sources}
  ${limit_kernels} ${limit_sources} ${emulator_sources} emulator/executor.cpp)

fusedstep_add_layer(kernels ${host_sources})
# GCC vectorises the checksum's loop only at -O3.
fusedstep_lower_optimisation(fusedstep_kernels -O2 EXCEPT core/array_checksum.cpp)
fusedstep_add_kernels(fusedstep_kernels ${kernel_sources})
include(runtime/Launchers.cmake)
target_compile_definitions(fusedstep_kernels PRIVATE "FUSEDSTEP_BASELINE_NAME=\"${baseline_name}\"")
foreach(set IN LISTS built_instruction_sets)
  string(TOUPPER ${set} upper)
  target_compile_definitions(fusedstep_kernels PUBLIC $<BUILD_INTERFACE:FUSEDSTEP_BUILT_${upper}>)
endforeach()

fusedstep_publish_layer(kernels HEADERS
  codec/codec.hpp
  codec/codec_info.hpp
  codec/encoding.hpp
  core/arena.hpp
  core/buffer.hpp
  core/choices.hpp
  core/convert.hpp
  core/data_type.hpp
  core/executor.hpp
  core/parameter_info.hpp
  core/simd.hpp
  core/state_dict.hpp
  core/tensor.hpp
  core/verdict.hpp
  optim/multi_tensor_adam.hpp
  optim/optimizer.hpp
  optim/saved_state.hpp
  optim/schedule.hpp
  optim/settings.hpp
  optim/step_options.hpp
  optim/step_result.hpp)

# The emulated GPU, for programs that call Executor::emulated_gpu.
if(FUSEDSTEP_BUILD_EMULATOR)
  add_library(fusedstep_emulator STATIC ${emulator_sources})
  fusedstep_compile_options(fusedstep_emulator)
  fusedstep_lower_optimisation(fusedstep_emulator -O2)
  target_link_libraries(fusedstep_emulator PUBLIC fusedstep_kernels PRIVATE Boost::context)
  if(FUSEDSTEP_SANITIZED)
    # After any exception, GCC's AddressSanitizer takes the frames of paused fibers for dead. Between
    # launches, those frames are all in this file.
    set_source_files_properties(emulator/lanes.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=address)
  endif()
  if("emulated" IN_LIST backends)
    fusedstep_add_emulated_kernels(fusedstep_emulator ${kernel_sources} emulator/executor.cpp)
  else()
    target_sources(fusedstep_emulator PRIVATE emulator/executor.cpp)
  endif()
  fusedstep_publish_layer(emulator)
endif()

# The loops that measure the memory system's limit, for the program and the tests.
if(FUSEDSTEP_BUILD_PROGRAM OR FUSEDSTEP_BUILD_TESTS)
  add_library(fusedstep_limits STATIC ${limit_sources})
  fusedstep_compile_options(fusedstep_limits)
  fusedstep_lower_optimisation(fusedstep_limits -O2)
  target_link_libraries(fusedstep_limits PUBLIC fusedstep_emulator)
  fusedstep_add_kernels(fusedstep_limits ${limit_kernels})
  # Only weak references lead to a GPU's kernels here, so their objects are linked by name.
  if("emulated" IN_LIST backends)
    fusedstep_add_emulated_kernels(fusedstep_limits ${limit_kernels})
    target_link_libraries(fusedstep_limits INTERFACE $<TARGET_OBJECTS:fusedstep_limits_emulated>)
  endif()
  if(kokkos_has_gpu)
    fusedstep_add_kokkos_device_kernels(fusedstep_limits ${limit_kernels})
    target_link_libraries(fusedstep_limits INTERFACE $<TARGET_OBJECTS:fusedstep_limits_kokkos_device>)
  endif()
  if(FUSEDSTEP_HAS_CUDA)
    fusedstep_add_cuda_kernels(fusedstep_limits ${limit_kernels})
    target_link_libraries(fusedstep_limits INTERFACE "${cuda_object}")
  endif()
endif()
