# Compiles files of kernels (*_kernels.cpp) once for each of the `backends` that Backends.cmake chose.

set(built_instruction_sets ${backends})
list(REMOVE_ITEM built_instruction_sets portable emulated)
list(REMOVE_DUPLICATES built_instruction_sets)
list(TRANSFORM built_instruction_sets REPLACE "^${baseline_name}$" baseline)
set_property(GLOBAL PROPERTY fusedstep_instruction_sets ${built_instruction_sets})

# On x86, GCC does not interleave the work on several vectors unless it is told to.
set(interleave "")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(interleave -fschedule-insns -fsched-pressure)
endif()
set(baseline_options -DFUSEDSTEP_SIMD_BACKEND=Baseline)
set(avx2_options -DFUSEDSTEP_SIMD_BACKEND=Avx2 ${interleave} -mavx2 -mfma -mf16c -mpopcnt)
set(avx512_options -DFUSEDSTEP_SIMD_BACKEND=Avx512 ${interleave}
  -mavx512f -mavx512dq -mavx512bw -mavx512vl -mpopcnt -mprefer-vector-width=512)

# Adds the object library LIBRARY_PART of the given sources, and puts its objects into LIBRARY.
function(fusedstep_add_objects library part)
  add_library(${library}_${part} OBJECT ${ARGN})
  fusedstep_compile_options(${library}_${part})
  fusedstep_use_headers(${library}_${part} PRIVATE kernels)
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:${library}_${part}>)
endfunction()

# Does the same for kernels that the host's compiler builds.
function(fusedstep_add_backend library backend)
  fusedstep_add_objects(${library} ${backend} ${ARGN})
  # A kernel is inlined whole, so GCC's passes between functions find nothing but take time. Nor
  # does a second search for loads after register allocation.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(${library}_${backend} PRIVATE
      -fno-ipa-cp -fno-ipa-icf -fno-ipa-modref -fno-ipa-sra -fno-partial-inlining -fno-gcse-after-reload)
  endif()
endfunction()

# Adds the given kernels to a library, as plain loops and for each instruction set.
function(fusedstep_add_kernels library)
  fusedstep_add_backend(${library} portable ${ARGN})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # A second, narrower vector loop for the last two or three values would only slow the build.
    target_compile_options(${library}_portable PRIVATE --param=vect-epilogues-nomask=0)
  endif()

  # These are optimised in every build type. A helper that was not inlined could otherwise be shared
  # with another instruction set's build.
  foreach(set IN LISTS built_instruction_sets)
    fusedstep_add_backend(${library} ${set} ${ARGN})
    target_compile_options(${library}_${set} PRIVATE
      $<IF:$<BOOL:${FUSEDSTEP_SANITIZED}>,-O1,-O3> -finline ${${set}_options})
  endforeach()
endfunction()

# Each function below adds the given kernels to a library for one kind of GPU. They always form one
# object file, for the reason that kernels/launch/launch.hpp gives.

function(fusedstep_add_emulated_kernels library)
  fusedstep_add_backend(${library} emulated ${ARGN})
  set_target_properties(${library}_emulated PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_definitions(${library}_emulated PRIVATE FUSEDSTEP_EMULATED_WARPS)
  # A misaligned access stops the process, as it would stop a GPU.
  target_compile_options(${library}_emulated PRIVATE -O1 -fsanitize=alignment -fsanitize-undefined-trap-on-error)
endfunction()

function(fusedstep_add_kokkos_device_kernels library)
  fusedstep_add_objects(${library} kokkos_device ${ARGN})
  set_target_properties(${library}_kokkos_device PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_definitions(${library}_kokkos_device PRIVATE FUSEDSTEP_KOKKOS_DEVICE)
  fusedstep_use_kokkos(${library}_kokkos_device)
endfunction()

# It also sets `cuda_object` to that file.
function(fusedstep_add_cuda_kernels library)
  fusedstep_compile_with_nvcc(object ${library}_cuda SOURCES ${ARGN} HEADERS kernels)
  target_sources(${library} PRIVATE "${object}")
  set(cuda_object "${object}" PARENT_SCOPE)
endfunction()
