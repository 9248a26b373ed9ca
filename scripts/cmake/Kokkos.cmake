# What the build needs to know of its Kokkos, which may be installed or a part of a parent project.

# Sets kokkos_has_cuda, kokkos_has_gpu, kokkos_uses_nvcc and kokkos_devices. It stops at a Kokkos
# that the project cannot be built with.
macro(fusedstep_inspect_kokkos)
  # A Kokkos from add_subdirectory has only its options, and not Kokkos_DEVICES.
  set(kokkos_devices "")
  foreach(device CUDA HIP SYCL OPENMP THREADS HPX SERIAL)
    if(FUSEDSTEP_KOKKOS AND Kokkos_ENABLE_${device})
      list(APPEND kokkos_devices ${device})
    endif()
  endforeach()
  set(kokkos_has_cuda OFF)
  set(kokkos_has_gpu OFF)
  set(kokkos_uses_nvcc OFF)
  if(kokkos_devices MATCHES "CUDA|HIP|SYCL")
    set(kokkos_has_gpu ON)
  endif()
  if("CUDA" IN_LIST kokkos_devices)
    set(kokkos_has_cuda ON)
    # An installed Kokkos sends its users' files to the compiler that it was built with. One from
    # add_subdirectory sends them to nvcc, unless the project's compiler is clang.
    if(Kokkos_CXX_COMPILER_ID STREQUAL "NVIDIA"
       OR (NOT DEFINED Kokkos_CXX_COMPILER_ID AND NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang"))
      set(kokkos_uses_nvcc ON)
    endif()
  endif()

  if(kokkos_has_gpu AND (Kokkos_COMPILE_LANGUAGE MATCHES "CUDA|HIP"
                         OR Kokkos_ENABLE_COMPILE_AS_CMAKE_LANGUAGE))
    message(FATAL_ERROR
      "This Kokkos was built with Kokkos_ENABLE_COMPILE_AS_CMAKE_LANGUAGE (in Spack, +cmake_lang), "
      "which fusedstep does not support. Use one without it (in Spack, ~cmake_lang +wrapper). For "
      "NVIDIA's GPUs a Kokkos for the CPU serves too, as does -DFUSEDSTEP_KOKKOS=OFF.")
  endif()
endmacro()

# Stops if the C++ compiler is nvcc under another name. nvcc cannot compile the vector kernels.
function(fusedstep_refuse_nvcc_wrapper)
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" --version OUTPUT_VARIABLE version ERROR_QUIET)
  if(version MATCHES "nvcc: NVIDIA")
    message(FATAL_ERROR
      "The C++ compiler ${CMAKE_CXX_COMPILER} runs nvcc, which cannot compile fusedstep's kernels for "
      "the CPU. Configure a new build folder with the host compiler, as in CXX=g++. Kokkos then "
      "sends only the files that include it to nvcc_wrapper.")
  endif()
endfunction()

# Links objects that include Kokkos to it, which sends them to the device's compiler.
function(fusedstep_use_kokkos target)
  target_link_libraries(${target} PRIVATE Kokkos::kokkos)
  if(kokkos_uses_nvcc)
    # kokkos_device_backend.hpp refuses to go through nvcc without this definition.
    target_compile_options(${target} PRIVATE --fmad=false -DFUSEDSTEP_NO_FMAD --expt-relaxed-constexpr)
  endif()
endfunction()
