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

# NCCL is loaded at run time, so these need only its header. In a build without CUDA, the tests link
# them in place of no_nccl.cpp.
if(FUSEDSTEP_HAS_NCCL OR (nccl_found AND FUSEDSTEP_BUILD_TESTS))
  add_library(fusedstep_nccl OBJECT nccl/communicator.cpp nccl/library.cpp nccl/transport.cpp)
  fusedstep_compile_options(fusedstep_nccl)
  fusedstep_lower_optimisation(fusedstep_nccl -O2)
  fusedstep_use_headers(fusedstep_nccl PRIVATE comm)
  target_include_directories(fusedstep_nccl SYSTEM PUBLIC ${nccl_include_folders})
  target_link_libraries(fusedstep_nccl PUBLIC fusedstep_kernels ${CMAKE_DL_LIBS} -pthread)
  string(REPLACE . " * 10000 + " oldest_nccl "${minimum_NCCL} * 100")
  math(EXPR oldest_nccl "${oldest_nccl}")
  target_compile_definitions(fusedstep_nccl PUBLIC
    "FUSEDSTEP_OLDEST_NCCL=${oldest_nccl}" "FUSEDSTEP_NCCL_OF_BUILD=\"${nccl_shared_library}\"")
endif()
if(FUSEDSTEP_HAS_NCCL)
  target_sources(fusedstep_comm PRIVATE $<TARGET_OBJECTS:fusedstep_nccl>)
  target_link_libraries(fusedstep_comm PRIVATE ${CMAKE_DL_LIBS} -pthread)
else()
  target_sources(fusedstep_comm PRIVATE nccl/no_nccl.cpp)
  set_source_files_properties(nccl/no_nccl.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
fusedstep_publish_layer(comm HEADERS ${public_headers})
