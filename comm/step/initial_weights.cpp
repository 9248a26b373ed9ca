#include <vector>

#include <fusedstep/comm/broadcast.hpp>
#include <fusedstep/comm/step/initial_weights.hpp>

namespace fusedstep::detail {

void broadcast_weights(const Optimizer& optimizer, const std::shared_ptr<Transport>& transport) {
  if (transport->size() == 1) return;
  const Executor& executor = optimizer.executor();
  std::vector<Tensor> singles;  // A broadcast of f32 takes the 16-bit types too.
  std::vector<Tensor> doubles;
  for (const auto* list : {&optimizer.params(), &optimizer.masters(), &optimizer.copies()}) {
    for (const Tensor& tensor : *list) {
      if (tensor.size() == 0 || !tensor.writable()) continue;
      (tensor.type() == DataType::f64 ? doubles : singles).push_back(tensor);
    }
  }
  const auto broadcast = [&](const std::vector<Tensor>& tensors, DataType type) {
    Broadcast(executor, transport, sizes_of(tensors), 0, {.type = type}).run(tensors);
    executor.fence();
  };
  broadcast(singles, DataType::f32);
  broadcast(doubles, DataType::f64);
}

}  // namespace fusedstep::detail
