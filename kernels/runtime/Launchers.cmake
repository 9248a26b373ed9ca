# Adds the launchers of this folder to fusedstep_kernels. Each runtime's flags reach only its own
# files, and the library's users link the runtime without getting those flags.

fusedstep_add_objects(fusedstep_kernels openmp runtime/openmp_launcher.cpp)
if(OpenMP_CXX_FOUND)
  target_link_libraries(fusedstep_kernels_openmp PRIVATE OpenMP::OpenMP_CXX)
  target_link_libraries(fusedstep_kernels INTERFACE $<LINK_ONLY:OpenMP::OpenMP_CXX>)
endif()

if(FUSEDSTEP_KOKKOS)
  fusedstep_add_objects(fusedstep_kernels kokkos runtime/kokkos_launcher.cpp)
  fusedstep_use_kokkos(fusedstep_kernels_kokkos)
  target_link_libraries(fusedstep_kernels INTERFACE $<LINK_ONLY:Kokkos::kokkos>)
else()
  fusedstep_add_objects(fusedstep_kernels kokkos runtime/no_kokkos.cpp)
endif()
if(kokkos_has_gpu)
  fusedstep_add_kokkos_device_kernels(fusedstep_kernels ${kernel_sources} runtime/kokkos_device_launcher.cpp)
endif()

if(FUSEDSTEP_HAS_CUDA)
  fusedstep_add_cuda_kernels(fusedstep_kernels ${kernel_sources} runtime/cuda_probe.cu)
  fusedstep_add_objects(fusedstep_kernels plain_cuda runtime/plain_cuda.cpp)
  fusedstep_use_cuda_runtime(fusedstep_kernels_plain_cuda)
  target_compile_definitions(fusedstep_kernels_plain_cuda PRIVATE
    "FUSEDSTEP_CUDA_ARCHITECTURES=\"${cuda_architectures}\"")
else()
  fusedstep_add_objects(fusedstep_kernels plain_cuda runtime/no_plain_cuda.cpp)
endif()

if(cuda_runtime)
  fusedstep_add_objects(fusedstep_kernels cuda_runtime runtime/cuda_driver.cpp runtime/cuda_launcher.cpp)
  fusedstep_use_cuda_runtime(fusedstep_kernels_cuda_runtime)
  # A program that makes no executor for CUDA uses nothing of it, and links without the toolkit.
  target_link_libraries(fusedstep_kernels INTERFACE $<BUILD_INTERFACE:$<LINK_ONLY:${cuda_runtime}>>
    $<INSTALL_INTERFACE:$<LINK_ONLY:$<TARGET_NAME_IF_EXISTS:${cuda_runtime}>>>)
  set_property(SOURCE core/device.cpp PROPERTY COMPILE_DEFINITIONS FUSEDSTEP_HAS_CUDA_RUNTIME)
else()
  fusedstep_add_objects(fusedstep_kernels cuda_runtime runtime/no_cuda_driver.cpp)
endif()
