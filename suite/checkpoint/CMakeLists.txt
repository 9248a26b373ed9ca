# A library of its own, which needs none of the program's dependencies.
fusedstep_find_sources(checkpoint_sources *.cpp EXCEPT no_hdf5.cpp)
add_library(fusedstep_checkpoint STATIC ${checkpoint_sources})
fusedstep_compile_options(fusedstep_checkpoint)
# The time for each value goes into HDF5, the system and the checksum, which are compiled elsewhere.
# The time for each array goes mostly into these two files.
fusedstep_lower_optimisation(fusedstep_checkpoint -O1 EXCEPT array_index.cpp state_layout.cpp)
# To clang, libstdc++ 12's std::stable_sort calls something deprecated.
target_compile_options(fusedstep_checkpoint PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
fusedstep_use_headers(fusedstep_checkpoint PUBLIC suite)
target_link_libraries(fusedstep_checkpoint PUBLIC fusedstep_comm)

if(FUSEDSTEP_HAS_HDF5)
  target_sources(fusedstep_checkpoint PRIVATE hdf5/file.cpp hdf5/handles.cpp hdf5/header_io.cpp)
  target_include_directories(fusedstep_checkpoint SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})
  # By path, so that a consumer links the same HDF5 without finding it again.
  target_link_libraries(fusedstep_checkpoint PRIVATE ${HDF5_LIBRARIES})
else()
  target_sources(fusedstep_checkpoint PRIVATE no_hdf5.cpp)
endif()

fusedstep_publish_layer(checkpoint FOLDER suite/checkpoint HEADERS checkpoint.hpp)
