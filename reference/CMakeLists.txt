# A twin enrols itself, so no list names it, and programs link all objects and not an archive.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(fusedstep_twins OBJECT ${sources})
fusedstep_compile_options(fusedstep_twins)
fusedstep_use_headers(fusedstep_twins PUBLIC reference)
# For the plain structs of settings only. The reference links none of the kernels.
fusedstep_use_headers(fusedstep_twins PUBLIC kernels)
target_include_directories(fusedstep_twins SYSTEM PRIVATE "${Random123_INCLUDE_DIR}")
# A judge must not share the vectoriser's faults. GCC 12.2 has one: an array indexed by a comparison
# is read at -1.
target_compile_options(fusedstep_twins PRIVATE -fno-tree-vectorize -fno-tree-slp-vectorize)

add_library(fusedstep_reference INTERFACE)
target_link_libraries(fusedstep_reference INTERFACE fusedstep_twins $<TARGET_OBJECTS:fusedstep_twins>)
