# What all of the project's targets have in common.

# Sets the warnings, and the floating-point flags that the digests rely on. They come after the
# user's own flags, and so override those.
function(fusedstep_compile_options target)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wdouble-promotion
    $<$<BOOL:${FUSEDSTEP_WERROR}>:-Werror>
    -fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math)
  # These versions warn falsely of uninitialised values in std::optional, and of an ABI change of 2011.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    target_compile_options(${target} PRIVATE -Wno-maybe-uninitialized -Wno-psabi)
  endif()
endfunction()

set(FUSEDSTEP_SANITIZED OFF)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  set(FUSEDSTEP_SANITIZED ON)
endif()

# Compiles a target at a level that takes less time than -O3. Only the Release build type is lowered,
# so that the others keep their own level. Sources after EXCEPT stay at -O3.
function(fusedstep_lower_optimisation target level)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" EXCEPT)
  if(kokkos_uses_nvcc AND level STREQUAL "-Og")
    set(level -O1)  # The target may go to nvcc, which has no -Og.
  endif()
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:${level}>)
  set_property(SOURCE ${arg_EXCEPT} PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
  # Optimising what a sanitizer has instrumented takes longer than such code ever runs.
  if(FUSEDSTEP_SANITIZED AND NOT level STREQUAL "-O2")
    target_compile_options(${target} PRIVATE -O0)
  endif()
endfunction()

# Compiles a part of the program that has no inner loops at -Og. With GCC, all such targets reuse
# the precompiled headers of the first.
function(fusedstep_compile_quickly target)
  fusedstep_lower_optimisation(${target} -Og)
  get_property(first GLOBAL PROPERTY fusedstep_precompiling_target)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR kokkos_has_cuda)
    return()
  elseif(first)
    target_precompile_headers(${target} REUSE_FROM ${first})
  else()
    set_property(GLOBAL PROPERTY fusedstep_precompiling_target ${target})
    target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <cmath> <filesystem> <functional>
      <map> <optional> <ranges> <set> <span> <boost/json/value.hpp> <fmt/format.h> <fmt/ranges.h>)
  endif()
endfunction()

# Makes the headers of a top-level folder includable as <fusedstep/FOLDER/...>. Each folder has its
# own include root, so an include that points up the layers does not compile.
function(fusedstep_use_headers target scope folder)
  set(include_root "${PROJECT_BINARY_DIR}/include/${folder}")
  file(MAKE_DIRECTORY "${include_root}/fusedstep")
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${include_root}/fusedstep/${folder}" SYMBOLIC)
  target_include_directories(${target} ${scope} "$<BUILD_INTERFACE:${include_root}>")
endfunction()

# Sets `variable` to the files that match the patterns, apart from those after EXCEPT. A new source
# thus needs no line in any list.
function(fusedstep_find_sources variable)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" EXCEPT)
  file(GLOB sources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS ${arg_UNPARSED_ARGUMENTS})
  list(REMOVE_ITEM sources ${arg_EXCEPT})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Adds the static library of one top-level folder.
function(fusedstep_add_layer folder)
  add_library(fusedstep_${folder} STATIC ${ARGN})
  fusedstep_compile_options(fusedstep_${folder})
  fusedstep_use_headers(fusedstep_${folder} PUBLIC ${folder})
  target_compile_features(fusedstep_${folder} PUBLIC cxx_std_20)
endfunction()

# Offers a layer to consumers as fusedstep::FOLDER, with Kokkos's flags. The project's own targets
# link the bare layer, which keeps files that launch nothing away from the device compiler. FOLDER
# says where the headers are, if not in a top-level folder of that name.
function(fusedstep_publish_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" FOLDER HEADERS)
  if(NOT arg_FOLDER)
    set(arg_FOLDER ${folder})
  endif()
  add_library(fusedstep_${folder}_public INTERFACE)
  add_library(fusedstep::${folder} ALIAS fusedstep_${folder}_public)
  target_link_libraries(fusedstep_${folder}_public INTERFACE fusedstep_${folder})
  if(FUSEDSTEP_KOKKOS)
    target_link_libraries(fusedstep_${folder}_public INTERFACE Kokkos::kokkos)
  endif()
  set_target_properties(fusedstep_${folder}_public PROPERTIES EXPORT_NAME ${folder})
  set_target_properties(fusedstep_${folder} PROPERTIES EXPORT_NAME ${folder}_archive)
  install(TARGETS fusedstep_${folder} fusedstep_${folder}_public EXPORT fusedstep_${folder}
          INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  install(EXPORT fusedstep_${folder} NAMESPACE fusedstep::
          DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/fusedstep")
  foreach(header IN LISTS arg_HEADERS)
    cmake_path(GET header PARENT_PATH within)
    install(FILES ${header} DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/fusedstep/${arg_FOLDER}/${within}")
  endforeach()
endfunction()
