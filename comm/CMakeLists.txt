fusedstep_find_sources(sources *.cpp plan/*.cpp run/*.cpp step/*.cpp)
fusedstep_add_layer(comm ${sources})
fusedstep_lower_optimisation(fusedstep_comm -O2)
target_link_libraries(fusedstep_comm PUBLIC fusedstep_kernels)

set(public_headers
  all_gather.hpp
  all_reduce.hpp
  broadcast.hpp
  collective.hpp
  dealing.hpp
  distributed_optimizer.hpp
  nccl_transport.hpp
  options.hpp
  reduce_scatter.hpp
  reducer.hpp
  residuals.hpp
  strategy.hpp
  transport.hpp
  workers.hpp)
if(FUSEDSTEP_HAS_MPI)
  fusedstep_find_sources(mpi_sources mpi/*.cpp)
  target_sources(fusedstep_comm PRIVATE ${mpi_sources})
  target_link_libraries(fusedstep_comm PUBLIC MPI::MPI_CXX)
  target_compile_definitions(fusedstep_comm PUBLIC FUSEDSTEP_HAS_MPI)
  list(APPEND public_headers mpi_transport.hpp)
endif()

if(FUSEDSTEP_HAS_NCCL)
  target_sources(fusedstep_comm PRIVATE nccl/communicator.cpp nccl/library.cpp nccl/transport.cpp)
  target_include_directories(fusedstep_comm SYSTEM PRIVATE ${nccl_include_folders})
  target_link_libraries(fusedstep_comm PRIVATE "${NCCL_LIBRARY}" -pthread)
else()
  target_sources(fusedstep_comm PRIVATE nccl/no_nccl.cpp)
  # An object of its own, so that the tests can link the real transport in its place.
  set_source_files_properties(nccl/no_nccl.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
fusedstep_publish_layer(comm HEADERS ${public_headers})
