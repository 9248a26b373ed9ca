#include <vector>

#include <fusedstep/comm/broadcast.hpp>
#include <fusedstep/comm/step/gradient_slot.hpp>
#include <fusedstep/comm/step/initial_weights.hpp>
#include <fusedstep/kernels/core/convert.hpp>

namespace fusedstep::detail {

void broadcast_weights(const Optimizer& optimizer, const std::shared_ptr<Transport>& transport) {
  if (transport->size() == 1) return;
  const Executor& executor = optimizer.executor();
  std::vector<Tensor> singles;
  std::vector<Tensor> doubles;
  std::vector<Tensor> narrow;
  for (const auto* list : {&optimizer.params(), &optimizer.masters(), &optimizer.copies()}) {
    for (const Tensor& tensor : *list) {
      if (tensor.size() == 0 || !tensor.writable()) continue;
      std::vector<Tensor>& others = tensor.type() == DataType::f64 ? doubles : narrow;
      (tensor.type() == DataType::f32 ? singles : others).push_back(tensor);
    }
  }
  const auto broadcast = [&](const std::vector<Tensor>& tensors, DataType type) {
    Broadcast(executor, transport, sizes_of(tensors), 0, {.type = type}).run(tensors);
    executor.fence();
  };
  broadcast(singles, DataType::f32);
  broadcast(doubles, DataType::f64);
  // A broadcast takes f32 or f64, and widening to f32 and back changes no 16-bit value.
  TensorsLikeWeights widened(executor, narrow, DataType::f32);
  convert(executor, narrow, widened.tensors());
  broadcast(widened.tensors(), DataType::f32);
  convert(executor, widened.tensors(), narrow);
}

}  // namespace fusedstep::detail
