#include <algorithm>
#include <map>
#include <utility>

#include <fusedstep/comm/step/gradient_slot.hpp>
#include <fusedstep/kernels/codec/rescale.hpp>
#include <fusedstep/kernels/codec/stages.hpp>

namespace fusedstep::detail {

TensorsLikeWeights::TensorsLikeWeights(Executor executor, const std::vector<Tensor>& weights,
                                       DataType type)
    : executor_(std::move(executor)), weights_(&weights), type_(type) {}

const std::vector<Tensor>& TensorsLikeWeights::tensors() {
  if (arena_) return tensors_;
  tensors_ =
      arena_.emplace(executor_, "fusedstep::gradients", sizes_of(*weights_), type_).tensors();
  for (std::size_t i = 0; i < tensors_.size(); ++i)
    tensors_[i] = tensors_[i].with_order((*weights_)[i].order());
  return tensors_;
}

std::span<const Tensor> WorkerGradients::bind(std::span<const Tensor> gradients,
                                              const std::vector<bool>& trained, bool copies_all) {
  bound_.assign(trained.size(), Tensor());
  to_copy_.assign(trained.size(), Tensor());
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (!trained[i] || gradients[i].absent()) continue;
    const bool is_read_in_place = compute_type(gradients[i].type()) == type() && !copies_all;
    bound_[i] = is_read_in_place ? gradients[i] : tensors()[i];
    if (bound_[i].data() != gradients[i].data()) to_copy_[i] = gradients[i];
  }
  return bound_;
}

void WorkerGradients::copy_in(std::size_t first, std::size_t end) {
  const auto from = std::span<const Tensor>(to_copy_).subspan(first, end - first);
  if (std::ranges::all_of(from, &Tensor::absent)) return;
  const auto to = std::span(tensors()).subspan(first, end - first);
  // On a GPU, a plan is never replaced: that would wait, and a graph may use its tables. So each
  // range has one that covers all of its tensors.
  const bool on_gpu = !executor().on_host();
  auto& [sources, conversion] = copies_[{first, on_gpu ? end : 0}];
  if (on_gpu && !conversion) conversion.emplace(executor(), to, to);
  if (!conversion || !std::ranges::equal(from, sources)) {
    if (!conversion || !conversion->rebind(from, to)) conversion.emplace(executor(), from, to);
    sources.assign(from.begin(), from.end());
  }
  conversion->run();
}

MeanBuffer::MeanBuffer(const Executor& executor, const std::vector<Tensor>& weights, DataType type)
    : TensorsLikeWeights(executor, weights, type),
      rounded_(weights.size()),
      selected_(weights.size()),
      gradients_(weights.size()) {
  // The rounded means of each type lie in one arena, in the order of the parameters.
  std::map<DataType, std::vector<std::size_t>> by_type;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (weights[i].type() != type && !weights[i].absent()) by_type[weights[i].type()].push_back(i);
  }
  for (const auto& [rounded_type, members] : by_type) {
    // The extra value gives empty tensors an address, which tells them from absent ones.
    std::vector<std::int64_t> sizes(members.size() + 1, 1);
    std::ranges::transform(members, sizes.begin(),
                           [&](std::size_t i) { return weights[i].size(); });
    const Arena& arena = arenas_.emplace_back(executor, "fusedstep::rounded", sizes, rounded_type);
    for (std::size_t k = 0; k < members.size(); ++k)
      rounded_[members[k]] = arena.tensors()[k].with_order(weights[members[k]].order());
  }
  if (!arenas_.empty()) rounding_.emplace(executor, tensors(), rounded_);
}

std::span<const Tensor> MeanBuffer::select(const std::vector<bool>& trained) {
  for (std::size_t i = 0; i < trained.size(); ++i) {
    selected_[i] = trained[i] ? tensors()[i] : Tensor();
    gradients_[i] = trained[i] && !rounded_[i].absent() ? rounded_[i] : selected_[i];
  }
  return selected_;
}

void MeanBuffer::rescale_and_round(const ScaleFactor& factor) {
  if (!tensors().empty()) rescale(executor(), flat(), factor, ArrayKind::results);
  if (rounding_) rounding_->run();
}

GradientSlot::GradientSlot(const Executor& executor, const std::vector<Tensor>& weights,
                           DataType type, int worker_count)
    : means(executor, weights, type) {
  workers.reserve(worker_count);
  for (int worker = 0; worker < worker_count; ++worker)
    workers.emplace_back(executor, weights, type);
}

}  // namespace fusedstep::detail
