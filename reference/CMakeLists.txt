fusedstep_add_layer(reference
  codec/sign.cpp
  comm/all_reduce.cpp
  optim/adam.cpp
  optim/optimizer.cpp
  optim/sgd.cpp)
# For the plain struct of settings only. The reference links none of the kernels.
fusedstep_use_headers(fusedstep_reference PUBLIC kernels)
# A judge must not share the vectoriser's faults. GCC 12.2 has one: an array indexed by a comparison
# is read at -1.
target_compile_options(fusedstep_reference PRIVATE -fno-tree-vectorize -fno-tree-slp-vectorize)
