# A user's project that builds fusedstep as a part of itself. FetchContent calls add_subdirectory.
cmake_minimum_required(VERSION 3.22)
project(parent LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(fusedstep GIT_REPOSITORY "${FUSEDSTEP_URL}" GIT_TAG main)
FetchContent_MakeAvailable(fusedstep)
add_subdirectory("${fusedstep_SOURCE_DIR}/docs/examples" examples)

add_executable(bits bits.cpp)
target_link_libraries(bits PRIVATE fusedstep::comm)
