#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/dense/quadratic_objective.hpp>
#include <fusedstep/kernels/launch/launch.hpp>

namespace fusedstep::detail {
namespace {

/// The score is summed in fp32 within a chunk of this many values, so its bits depend on this.
constexpr std::int64_t quadratic_chunk_length = 16384;

/// Returns how many values take the executor about half a millisecond.
std::int64_t values_in_short_launch(const Executor& executor) {
  return executor.on_host() ? threads_in_launch(executor) << 19 : std::int64_t{1} << 26;
}

std::vector<QuadraticWeights> checked_weights(const Executor& executor,
                                              std::span<const Tensor> weights) {
  std::vector<QuadraticWeights> rows;
  rows.reserve(weights.size());
  for (const Tensor& tensor : weights) {
    const DataType type = tensor.type();
    if (type == DataType::f64 || type == DataType::int8)
      refuse("weights ", rows.size(), " are ", to_string(type), "; they must be f32, bf16 or f16");
    require_usable(executor, tensor,
                   {.name = "weights",
                    .index = rows.size(),
                    .size = tensor.size(),
                    .order = Order::row_major,
                    .written = false,
                    .type = type});
    rows.push_back({.data = tensor.data(), .type = type});
  }
  return rows;
}

}  // namespace

QuadraticObjective::QuadraticObjective(const Executor& executor, std::span<const Tensor> weights,
                                       std::uint64_t seed, int max_workers)
    : executor_(executor),
      seed_(seed),
      max_workers_(max_workers),
      sizes_(sizes_of(weights)),
      chunks_(executor, "fusedstep::chunks", split_into_chunks(sizes_, quadratic_chunk_length)),
      one_segment_(split_backwards(INT64_MAX)),
      short_segments_(split_backwards(values_in_short_launch(executor))),
      weights_(executor, "fusedstep::weights", checked_weights(executor, weights)),
      gradients_(executor, "fusedstep::gradients",
                 std::vector<void*>(max_workers * weights.size())),
      scores_(executor, "fusedstep::scores",
              std::ssize(chunks_.rows()) * std::int64_t{sizeof(QuadraticScore)}),
      host_scores_(chunks_.rows().size()) {}

QuadraticScore QuadraticObjective::evaluate() {
  launch_on(one_segment_.front(), args_for(one_segment_.front()));
  return total_score();
}

QuadraticScore QuadraticObjective::backward(std::int64_t step, float loss_scale,
                                            std::span<const WorkerShard> workers,
                                            const ComputeHooks& hooks) {
  bind(workers);
  const bool splits = hooks.gradients_ready || hooks.short_launches;
  std::size_t first_reported = sizes_.size();
  for (const Segment& segment : splits ? short_segments_ : one_segment_) {
    QuadraticArgs args = args_for(segment);
    args.step = step;
    args.loss_scale = loss_scale;
    for (std::size_t i = 0; i < workers.size(); ++i) {
      if (workers[i].samples == 0) continue;
      args.gradients = gradients_.resident() + i * sizes_.size();
      args.worker = workers[i].worker;
      args.samples = static_cast<float>(workers[i].samples);
      launch_on(segment, args);
      if (hooks.progress) hooks.progress();
    }
    const std::size_t first = segment.first_complete_tensor;
    if (hooks.gradients_ready && first < first_reported)
      hooks.gradients_ready(first, first_reported - first);
    first_reported = first;
  }
  return total_score();
}

std::vector<QuadraticObjective::Segment> QuadraticObjective::split_backwards(
    std::int64_t values) const {
  const std::span<const Chunk> chunks = chunks_.rows();
  std::vector<Segment> segments;
  for (std::size_t begin = chunks.size(); begin > 0 || segments.empty();) {
    const std::size_t end = begin;
    for (std::int64_t taken = 0; begin > 0 && taken < values;) taken += chunks[--begin].count;
    const int tensor_before = begin > 0 ? chunks[begin - 1].tensor : -1;
    segments.push_back({.first_chunk = begin,
                        .cost_before = running_cost(chunks.subspan(begin, end - begin)),
                        .first_complete_tensor = static_cast<std::size_t>(tensor_before + 1)});
  }
  return segments;
}

void QuadraticObjective::bind(std::span<const WorkerShard> workers) {
  if (std::ssize(workers) > max_workers_)
    refuse("a pass of ", workers.size(), " workers is beyond the capacity of ", max_workers_);
  std::size_t row = 0;
  for (const WorkerShard& worker : workers) {
    if (worker.gradients.size() != sizes_.size())
      refuse("there are ", worker.gradients.size(), " gradients for ", sizes_.size(), " tensors");
    for (std::size_t i = 0; i < sizes_.size(); ++i) {
      bind_tensor(executor_, worker.gradients[i],
                  {.name = "gradient",
                   .index = i,
                   .size = sizes_[i],
                   .order = Order::row_major,
                   .written = true},
                  gradients_, row++);
    }
  }
}

QuadraticArgs QuadraticObjective::args_for(const Segment& segment) {
  return {.chunks = chunks_.resident() + segment.first_chunk,
          .weights = weights_.resident(),
          .scores = scores_.as<QuadraticScore>() + segment.first_chunk,
          .seed = seed_};
}

void QuadraticObjective::launch_on(const Segment& segment, const QuadraticArgs& args) const {
  launch({.executor = executor_,
          .label = "fusedstep::dense::quadratic",
          .items = std::ssize(segment.cost_before) - 1,
          .cost_before = segment.cost_before.data()},
         args);
}

QuadraticScore QuadraticObjective::total_score() {
  executor_.download(host_scores_.data(), scores_.as<void>(), scores_.bytes());
  QuadraticScore total;
  for (const QuadraticScore& score : host_scores_) {
    total.squared_distance += score.squared_distance;
    total.matching_signs += score.matching_signs;
  }
  return total;
}

}  // namespace fusedstep::detail
