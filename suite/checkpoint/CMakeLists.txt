# A library of its own, which needs none of the program's dependencies.
add_library(fusedstep_checkpoint STATIC
  bulk_read.cpp
  checksum.cpp
  disk.cpp
  folder.cpp
  history_file.cpp
  letter.cpp
  reader.cpp
  relay.cpp
  settings.cpp
  shelf.cpp
  source.cpp
  state.cpp
  together.cpp
  writer.cpp)
fusedstep_compile_options(fusedstep_checkpoint)
# Its time goes into HDF5, the system and the checksum.
fusedstep_lower_optimisation(fusedstep_checkpoint -Og EXCEPT checksum.cpp)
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
