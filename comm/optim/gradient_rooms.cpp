#include <utility>

#include <fusedstep/comm/optim/gradient_rooms.hpp>
#include <fusedstep/kernels/codec/rescale.hpp>

namespace fusedstep::detail {

LikeWeights::LikeWeights(Executor executor, const std::vector<Tensor>& weights, DataType type)
    : executor_(std::move(executor)), weights_(&weights), type_(type) {}

const std::vector<Tensor>& LikeWeights::tensors() {
  if (arena_) return tensors_;
  tensors_ =
      arena_.emplace(executor_, "fusedstep::gradients", sizes_of(*weights_), type_).tensors();
  for (std::size_t i = 0; i < tensors_.size(); ++i)
    tensors_[i] = tensors_[i].with_order((*weights_)[i].order());
  return tensors_;
}

std::span<const Tensor> WorkerRoom::admit(std::span<const Tensor> gradients,
                                          const std::vector<bool>& wanted, bool all) {
  admitted_.assign(wanted.size(), Tensor());
  copied_.assign(wanted.size(), Tensor());
  bool copies = false;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (!wanted[i] || gradients[i].absent()) continue;
    const bool stays = gradients[i].type() == type() && !all;
    admitted_[i] = stays ? gradients[i] : tensors()[i];
    if (admitted_[i].data() == gradients[i].data()) continue;
    copied_[i] = gradients[i];
    copies = true;
  }
  if (!copies) return admitted_;
  if (!copy_ || copied_ != planned_) {
    if (!copy_ || !copy_->rebind(copied_, tensors())) copy_.emplace(executor(), copied_, tensors());
    planned_ = copied_;
  }
  copy_->run();
  return admitted_;
}

MeanRoom::MeanRoom(const Executor& executor, const std::vector<Tensor>& weights, DataType type)
    : LikeWeights(executor, weights, type),
      rounded_(weights.size()),
      chosen_(weights.size()),
      gradients_(weights.size()) {
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const Tensor& like = weights[i];
    if (like.type() == type || like.absent()) continue;
    // Never without an address, or an empty tensor would pass for none.
    const Buffer& buffer = buffers_.emplace_back(executor, "fusedstep::rounded", like.bytes() + 1);
    rounded_[i] = Tensor(buffer.as<void>(), like.type(), like.size()).with_order(like.order());
  }
  if (!buffers_.empty()) rounding_.emplace(executor, tensors(), rounded_);
}

std::span<const Tensor> MeanRoom::choose(const std::vector<bool>& wanted) {
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    chosen_[i] = wanted[i] ? tensors()[i] : Tensor();
    gradients_[i] = wanted[i] && !rounded_[i].absent() ? rounded_[i] : chosen_[i];
  }
  return chosen_;
}

std::span<const Tensor> MeanRoom::gradients(const Factor& factor) {
  if (!tensors().empty()) rescale(executor(), flat(), factor, Holds::results);
  if (rounding_) rounding_->run();
  return gradients_;
}

}  // namespace fusedstep::detail
