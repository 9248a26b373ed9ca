# A user's project, built against the installed package.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

find_package(fusedstep 0.1 REQUIRED COMPONENTS kernels comm tune emulator OPTIONAL_COMPONENTS checkpoint)

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE fusedstep::checkpoint fusedstep::tune fusedstep::emulator)
if(fusedstep_HAS_KOKKOS)
  target_compile_definitions(consumer PRIVATE HAS_KOKKOS)
endif()
if(fusedstep_checkpoint_FOUND)
  target_compile_definitions(consumer PRIVATE HAS_CHECKPOINTS)
endif()
# The user's flags must not reach the library's arithmetic.
target_compile_options(consumer PRIVATE -ffast-math)
target_link_options(consumer PRIVATE -ffast-math)

# Each installed header compiles alone.
file(GLOB_RECURSE headers "${fusedstep_ROOT}/include/*.hpp")
add_library(headers OBJECT)
target_link_libraries(headers PRIVATE fusedstep::checkpoint)
foreach(header IN LISTS headers)
  string(MD5 name "${header}")
  file(WRITE "${CMAKE_BINARY_DIR}/alone/${name}.cpp" "#include \"${header}\"\n")
  target_sources(headers PRIVATE "${CMAKE_BINARY_DIR}/alone/${name}.cpp")
endforeach()
