fusedstep_add_layer(reference
  codec/sign.cpp
  comm/all_reduce.cpp
  optim/adam.cpp
  optim/optimizer.cpp
  optim/sgd.cpp)
# For the plain struct of settings only. The reference links none of the kernels.
fusedstep_use_headers(fusedstep_reference PUBLIC kernels)
