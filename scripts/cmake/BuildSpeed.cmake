# Tools that only shorten the build. Each is optional, and a parent project chooses its own.

# Kokkos's own launcher for nvcc does not see through a second one.
if(NOT PROJECT_IS_TOP_LEVEL OR kokkos_has_cuda)
  return()
endif()

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  # All checkouts use the same entries, since paths are taken relative to the checkout and the build
  # folder is not hashed. Debug information may therefore name the folder of another checkout.
  # ccache needs the sloppiness to cache what uses a precompiled header, and no source here uses
  # __DATE__ or __TIME__.
  set(CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1
      CCACHE_SLOPPINESS=pch_defines,time_macros "${CCACHE_PROGRAM}")
  add_compile_options("-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
endif()

set(nvcc_launcher ${CMAKE_CXX_COMPILER_LAUNCHER})
if(DEFINED CMAKE_CUDA_COMPILER_LAUNCHER OR NOT nvcc_launcher MATCHES ccache)
  set(nvcc_launcher ${CMAKE_CUDA_COMPILER_LAUNCHER})
endif()

find_program(MOLD_PROGRAM mold)
if(MOLD_PROGRAM AND NOT CMAKE_EXE_LINKER_FLAGS MATCHES "-fuse-ld")
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=mold FUSEDSTEP_CAN_USE_MOLD)
  if(FUSEDSTEP_CAN_USE_MOLD)
    add_link_options(-fuse-ld=mold)
  endif()
endif()

# GCC spends a twentieth of its time collecting garbage unless it may grow to this many KiB first.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(--param=ggc-min-heapsize=786432)
endif()
