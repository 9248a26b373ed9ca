# Finds CUDA, and compiles the kernels for the plain CUDA launcher with nvcc.
#
# nvcc runs in custom commands, since CMake's CUDA language would have to be enabled by every parent
# project too. CMake's usual variables still choose the compiler, its flags and the architectures.

# Sets `variable` to CMake's variable `name`, or else to the environment's `fallback`.
function(fusedstep_cuda_setting variable name fallback)
  if(NOT "${${name}}" STREQUAL "")
    set(${variable} "${${name}}" PARENT_SCOPE)
  else()
    set(${variable} "$ENV{${fallback}}" PARENT_SCOPE)
  endif()
endfunction()

# Sets `cuda_architectures` to a text that names them, and `cuda_code_options` to nvcc's options.
function(fusedstep_choose_cuda_architectures)
  fusedstep_cuda_setting(given CMAKE_CUDA_ARCHITECTURES CUDAARCHS)
  string(REGEX MATCHALL "[^,; ]+" given "${given}")
  set(options "")
  if(NOT given)
    # All are assembled from one PTX, which takes half as long as a PTX for each.
    set(given 80 90)
    if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
      list(APPEND given 100)
    endif()
    list(JOIN given ",sm_" codes)
    set(options "-gencode=arch=compute_80,code=[sm_${codes},compute_80]")
  elseif(given MATCHES "^(native|all|all-major)$")
    set(options -arch=${given})
  else()
    foreach(entry IN LISTS given)
      if(entry MATCHES "^([0-9]+[af]?)-real$")
        set(codes sm_${CMAKE_MATCH_1})
      elseif(entry MATCHES "^([0-9]+[af]?)-virtual$")
        set(codes compute_${CMAKE_MATCH_1})
      elseif(entry MATCHES "^([0-9]+[af]?)$")
        set(codes sm_${entry},compute_${entry})
      else()
        message(FATAL_ERROR "'${entry}' in CMAKE_CUDA_ARCHITECTURES or CUDAARCHS is no CUDA "
                            "architecture; give numbers such as 80;90, or native")
      endif()
      list(APPEND options "-gencode=arch=compute_${CMAKE_MATCH_1},code=[${codes}]")
    endforeach()
  endif()
  list(TRANSFORM given REPLACE "^([0-9]+[af]?).*" "sm_\\1")
  list(JOIN given ", " names)
  set(cuda_architectures "${names}" PARENT_SCOPE)
  set(cuda_code_options "${options}" PARENT_SCOPE)
endfunction()

# Sets `nvcc_command`, and sets `cuda_obstacle` if it cannot compile a kernel.
function(fusedstep_try_nvcc)
  fusedstep_cuda_setting(host CMAKE_CUDA_HOST_COMPILER CUDAHOSTCXX)
  if(NOT host)
    set(host "${CMAKE_CXX_COMPILER}")
  endif()
  fusedstep_cuda_setting(flags CMAKE_CUDA_FLAGS CUDAFLAGS)
  separate_arguments(flags UNIX_COMMAND "${flags}")
  # The digests rely on the last four, which override the user's flags.
  set(command "${CUDAToolkit_NVCC_EXECUTABLE}" -ccbin "${host}" ${flags} -std=c++20 -O3
      --expt-relaxed-constexpr -Xcompiler=-fPIC,-ffp-contract=off
      --fmad=false --ftz=false --prec-div=true --prec-sqrt=true)
  set(nvcc_command "${command}" PARENT_SCOPE)

  set(trial ${command} ${cuda_code_options})
  if(trial STREQUAL fusedstep_working_nvcc)
    return()
  endif()
  set(file "${PROJECT_BINARY_DIR}/CMakeFiles/try_nvcc")
  file(WRITE "${file}.cu" "#include <optional>\n#include <string>\n__global__ void kernel() {}\n")
  execute_process(COMMAND ${trial} -c "${file}.cu" -o "${file}.o"
                  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(status EQUAL 0)
    set(fusedstep_working_nvcc "${trial}" CACHE INTERNAL "")
  else()
    string(SUBSTRING "${output}" 0 1000 output)
    set(cuda_obstacle "${CUDAToolkit_NVCC_EXECUTABLE} cannot compile for ${cuda_architectures} with \
${host} as its host compiler (CUDAHOSTCXX names another):\n${output}" PARENT_SCOPE)
  endif()
endfunction()

# Sets FUSEDSTEP_HAS_CUDA if the plain CUDA launcher is built. Sets `cuda_runtime` to the target of
# CUDA's runtime if either that launcher or Kokkos needs one.
macro(fusedstep_find_cuda)
  set(FUSEDSTEP_HAS_CUDA OFF)
  set(cuda_architectures "")
  set(cuda_runtime "")
  set(cuda_obstacle "")
  set(wants_cuda ${FUSEDSTEP_ENABLE_CUDA})
  if(wants_cuda STREQUAL "AUTO" AND CMAKE_CROSSCOMPILING)
    set(wants_cuda OFF)
  endif()
  fusedstep_cuda_setting(named_nvcc CMAKE_CUDA_COMPILER CUDACXX)
  if(named_nvcc MATCHES "nvcc$")
    find_program(CUDAToolkit_NVCC_EXECUTABLE "${named_nvcc}")
  endif()
  if(wants_cuda OR kokkos_has_cuda)
    find_package(CUDAToolkit QUIET)
  endif()

  if(NOT wants_cuda)
  elseif(NOT CUDAToolkit_NVCC_EXECUTABLE)
    if(NOT wants_cuda STREQUAL "AUTO")
      set(cuda_obstacle "nvcc was not found; put it on PATH, or set CUDAToolkit_ROOT")
    endif()
  elseif(NOT CUDAToolkit_FOUND)
    set(cuda_obstacle "the toolkit of ${CUDAToolkit_NVCC_EXECUTABLE} lacks cuda_runtime.h or libcudart.so")
  elseif(CUDAToolkit_VERSION VERSION_LESS minimum_CUDA)
    set(cuda_obstacle "CUDA ${CUDAToolkit_VERSION} is older than ${minimum_CUDA}")
  else()
    fusedstep_choose_cuda_architectures()
    fusedstep_try_nvcc()
    if(NOT cuda_obstacle)
      set(FUSEDSTEP_HAS_CUDA ON)
    endif()
  endif()
  if(cuda_obstacle AND wants_cuda STREQUAL "AUTO")
    set(cuda_architectures "")
    message(WARNING "fusedstep is built without its CUDA launcher, since ${cuda_obstacle}")
  elseif(cuda_obstacle)
    message(FATAL_ERROR "FUSEDSTEP_ENABLE_CUDA is on, but ${cuda_obstacle}")
  endif()

  # The static runtime lets the program start on a node that has no part of CUDA. Kokkos brings the
  # shared one.
  if(kokkos_has_cuda OR (FUSEDSTEP_HAS_CUDA AND CMAKE_CUDA_RUNTIME_LIBRARY STREQUAL "Shared"))
    set(cuda_runtime CUDA::cudart)
  elseif(FUSEDSTEP_HAS_CUDA)
    set(cuda_runtime CUDA::cudart_static)
  endif()
endmacro()

# Lets a target's C++ sources call CUDA's runtime, which fusedstep_kernels links.
function(fusedstep_use_cuda_runtime target)
  target_include_directories(${target} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endfunction()

# Compiles sources of the current folder with nvcc as one unit, and sets `variable` to the object
# file. They may include the headers of the top-level folders after HEADERS. The target NAME_ptx,
# which is built only on request, writes their PTX to ptx/NAME.ptx in the build folder.
function(fusedstep_compile_with_nvcc variable name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;HEADERS")
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY "${PROJECT_SOURCE_DIR}"
             OUTPUT_VARIABLE folder)
  list(TRANSFORM arg_SOURCES REPLACE "(.+)" "#include <fusedstep/${folder}/\\1>\n")
  list(JOIN arg_SOURCES "" includes)
  set(unit "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  file(CONFIGURE OUTPUT "${unit}.cu" CONTENT "${includes}")

  list(TRANSFORM arg_HEADERS PREPEND "-I${PROJECT_BINARY_DIR}/include/")
  set(options ${arg_HEADERS} -DFUSEDSTEP_PLAIN_CUDA -Werror=cross-execution-space-call)
  if(FUSEDSTEP_WERROR)
    list(APPEND options -Werror=all-warnings -Xptxas=--warn-on-spills)
  endif()
  add_custom_command(OUTPUT "${unit}.o" DEPENDS "${unit}.cu" DEPFILE "${unit}.d"
    COMMAND ${nvcc_launcher} ${nvcc_command} ${options} ${cuda_code_options} -Xfatbin=-compress-all
            -MD -MF "${unit}.d" -c "${unit}.cu" -o "${unit}.o"
    COMMENT "Building CUDA object ${name}.o for ${cuda_architectures}" VERBATIM)
  set(${variable} "${unit}.o" PARENT_SCOPE)

  set(ptx "${PROJECT_BINARY_DIR}/ptx/${name}.ptx")
  add_custom_command(OUTPUT "${ptx}" DEPENDS "${unit}.cu" DEPFILE "${unit}_ptx.d"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${PROJECT_BINARY_DIR}/ptx"
    COMMAND ${nvcc_command} ${options} -arch=compute_80 -MD -MF "${unit}_ptx.d" -ptx "${unit}.cu" -o "${ptx}"
    VERBATIM)
  add_custom_target(${name}_ptx DEPENDS "${ptx}")
  if(NOT TARGET fusedstep_ptx)
    add_custom_target(fusedstep_ptx)
  endif()
  add_dependencies(fusedstep_ptx ${name}_ptx)
endfunction()
