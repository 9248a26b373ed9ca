fusedstep_add_layer(comm
  all_gather.cpp
  all_reduce.cpp
  broadcast.cpp
  collective.cpp
  dealing.cpp
  distributed_optimizer.cpp
  optim/first_weights.cpp
  optim/gradient_rooms.cpp
  optim/replica_check.cpp
  optim/settled.cpp
  optim/tally.cpp
  plan/bucket_plan.cpp
  plan/exchange_plan.cpp
  plan/routes.cpp
  plan/spec.cpp
  plan/topology.cpp
  reduce_scatter.cpp
  reducer.cpp
  residuals.cpp
  run/call_headers.cpp
  run/call_tensors.cpp
  run/exchange.cpp
  run/guard.cpp
  run/pipeline.cpp
  run/residual_store.cpp
  run/stage_work.cpp
  staging.cpp
  transport.cpp)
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
  target_sources(fusedstep_comm PRIVATE
    mpi/device_pointers.cpp mpi/network.cpp mpi/roll_call.cpp mpi/shared_rings.cpp mpi/transport.cpp)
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
