fusedstep_add_layer(reference
  codec/half.cpp
  codec/integer.cpp
  codec/microscaled.cpp
  codec/sign.cpp
  comm/exchange.cpp
  comm/strategy.cpp
  core/array.cpp
  core/half.cpp
  core/random.cpp
  dense/bowl.cpp
  dense/perceptron.cpp
  optim/adagrad.cpp
  optim/adam.cpp
  optim/int8_state.cpp
  optim/lamb.cpp
  optim/lion.cpp
  optim/optimizer.cpp
  optim/parameter.cpp
  optim/sgd.cpp
  reduce/norm.cpp)
target_include_directories(fusedstep_reference SYSTEM PRIVATE "${Random123_INCLUDE_DIR}")
# For the plain structs of settings only. The reference links none of the kernels.
fusedstep_use_headers(fusedstep_reference PUBLIC kernels)
# A judge must not share the vectoriser's faults. GCC 12.2 has one: an array indexed by a comparison
# is read at -1.
target_compile_options(fusedstep_reference PRIVATE -fno-tree-vectorize -fno-tree-slp-vectorize)
