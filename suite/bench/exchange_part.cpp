#include <algorithm>
#include <functional>

#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/suite/bench/exchange_part.hpp>

namespace fusedstep::suite {

ExchangePart::ExchangePart(const Job& job, const ExchangeRecipe& recipe,
                           const std::vector<std::int64_t>& sizes)
    : ranks_(job.ranks()),
      options_(recipe.options),
      workers_(workers_of_rank(ranks_.rank(), ranks_.size(), options_.workers)) {
  ranks_.agree([&] {
    for (int i = 0; i <= workers_.count; ++i)
      arenas_.emplace_back(job.executor(), "gradients", sizes);
    for (int i = 0; i < workers_.count; ++i) contributions_.push_back({gradients(i).tensors()});
  });
  // It allocates only after its last collective call, so a rank that fails then can still agree.
  ranks_.agree([&] {
    if (!recipe.native) all_reduce_.emplace(job.executor(), ranks_.transport(), sizes, options_);
  });
}

double ExchangePart::arrays_needed(const Ranks& ranks, const ExchangeRecipe& recipe) {
  const double local = workers_of_rank(ranks.rank(), ranks.size(), recipe.options.workers).count;
  const double residuals = find_codec(recipe.options.codec).lossy ? local + 1.0 / ranks.size() : 0;
  return local + 1 + residuals;
}

bool ExchangePart::run() {
  if (all_reduce_) return !all_reduce_->run(contributions_, result().tensors()).skipped();
  run_native();
  return true;
}

void ExchangePart::run_native() {
  const Tensor total = result().flat();
  if (options_.workers == ranks_.size()) {
    ranks_.transport()->native_sum(gradients(0).flat(), total);
    return;
  }
  const auto values = [&](int worker) { return gradients(worker).flat().floats(); };
  if (workers_.count == 0) std::fill_n(total.floats(), total.size(), 0.0F);
  if (workers_.count == 1) std::copy_n(values(0), total.size(), total.floats());
  for (int worker = 1; worker < workers_.count; ++worker) {
    const float* so_far = worker == 1 ? values(0) : total.floats();
    std::transform(so_far, so_far + total.size(), values(worker), total.floats(), std::plus());
  }
  ranks_.transport()->native_sum(total, total);
}

std::vector<detail::Traffic> ExchangePart::traffic() const {
  using Use = detail::Stream::Use;
  std::vector<detail::Traffic> passes;
  for (int worker = 0; options_.guard && worker < workers_.count; ++worker) {
    passes.push_back({{gradients(worker).flat(), Use::read}});
  }
  for (int worker = 0; worker < workers_.count; ++worker) {
    passes.push_back({{gradients(worker).flat(), Use::read}});
    if (all_reduce_) passes.back().push_back({all_reduce_->worker_residual(worker), Use::update});
  }
  if (passes.empty()) passes.emplace_back();
  passes.back().push_back({result().flat(), Use::overwrite});
  if (all_reduce_) passes.push_back({{all_reduce_->owner_residual(), Use::update}});
  return passes;
}

std::optional<std::int64_t> ExchangePart::bytes_sent() const {
  return all_reduce_ ? std::optional(all_reduce_->bytes_sent()) : std::nullopt;
}

}  // namespace fusedstep::suite
