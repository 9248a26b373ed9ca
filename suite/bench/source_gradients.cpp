#include <fusedstep/suite/bench/source_gradients.hpp>

namespace fusedstep::suite {
namespace {

std::vector<Arena> allocate_arenas(const Job& job, const WorkloadConfig& config, const char* label,
                                   int count) {
  const std::vector<std::int64_t> sizes = config.model->sizes();
  std::vector<Arena> arenas;
  job.ranks().run_or_fail_all([&] {
    arenas.reserve(count);
    for (int i = 0; i < count; ++i)
      arenas.emplace_back(job.executor(), label, sizes, config.exchange.value().options.type);
  });
  return arenas;
}

}  // namespace

WorkerRange source_workers(const Ranks& ranks, const ExchangeConfig& config) {
  if (!config.sums()) return {.first = 0, .count = 1};
  return workers_of_rank(ranks.rank(), ranks.size(), config.options.workers);
}

Tensor own_shards(const Ranks& ranks, const ExchangeConfig& config, const Tensor& flat) {
  const WorkerRange mine = workers_of_rank(ranks.rank(), ranks.size(), config.options.workers);
  const std::int64_t shard = flat.size() / config.options.workers;
  return {static_cast<std::byte*>(flat.data()) + byte_size(flat.type(), mine.first * shard),
          flat.type(), mine.count * shard};
}

SourceGradients::SourceGradients(const Job& job, const WorkloadConfig& config,
                                 const StepInputs& inputs)
    : job_(job),
      inputs_(inputs),
      workers_(source_workers(job.ranks(), config.exchange.value())),
      arenas_(allocate_arenas(job, config, "gradients", workers_.count)) {}

void SourceGradients::load(int step) const {
  job_.ranks().run_or_fail_all([&] {
    for (int local = 0; local < workers_.count; ++local) {
      fill_tensors(job_.executor(), arenas_[local].tensors(), [&](const Slice& slice) {
        return inputs_.gradient(step, workers_.first + local, slice);
      });
    }
  });
}

Arena allocate_result(const Job& job, const WorkloadConfig& config) {
  return std::move(allocate_arenas(job, config, "result", 1).front());
}

}  // namespace fusedstep::suite
