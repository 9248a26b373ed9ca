#include <fusedstep/suite/tune/state_copy.hpp>

namespace fusedstep::tune {
namespace {

std::vector<std::byte> bytes_of(const Executor& executor, const Tensor& tensor) {
  std::vector<std::byte> bytes(tensor.bytes());
  executor.download(bytes.data(), tensor.data(), bytes.size());
  return bytes;
}

}  // namespace

StateCopy::StateCopy(Optimizer& optimizer) : inner_(&optimizer) { keep_inner(); }

StateCopy::StateCopy(DistributedOptimizer& optimizer)
    : inner_(&optimizer.inner()),
      outer_(&optimizer),
      position_(optimizer.position()),
      calls_(optimizer.exchange().completed_calls()) {
  keep_inner();
  for (const LiveResiduals& part : optimizer.exchange().list_residuals()) keep(part.values);
  if (position_.due != Position::Due::mean) return;
  for (const Tensor& mean : optimizer.due_mean())
    due_.push_back(bytes_of(inner_->executor(), mean));
}

void StateCopy::keep(const Tensor& tensor) {
  if (!tensor.absent() && tensor.writable())
    arrays_.push_back({tensor.data(), bytes_of(inner_->executor(), tensor)});
}

void StateCopy::keep_inner() {
  inner_->executor().fence();
  state_ = inner_->save();
  for (const Tensor& tensor : inner_->params()) keep(tensor);
  for (const Tensor& tensor : inner_->copies()) keep(tensor);
  for (std::size_t group = 0; group < inner_->group_count(); ++group)
    rates_.push_back(inner_->settings(group).lr);
}

void StateCopy::restore() const {
  const Executor& executor = inner_->executor();
  if (outer_ != nullptr) outer_->position();  // Nothing may still be on its way to the residuals.
  executor.fence();
  for (const auto& [live, bytes] : arrays_) executor.upload(live, bytes.data(), bytes.size());
  inner_->load(state_);
  for (std::size_t group = 0; group < rates_.size(); ++group) inner_->set_lr(group, rates_[group]);
  if (outer_ == nullptr) return;
  outer_->exchange().set_completed_calls(calls_);
  outer_->resume(position_);
  for (std::size_t i = 0; i < due_.size(); ++i)
    executor.upload(outer_->due_mean()[i].data(), due_[i].data(), due_[i].size());
}

}  // namespace fusedstep::tune
