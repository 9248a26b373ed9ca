#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/dense/bowl.hpp>

namespace fusedstep::detail {
namespace {

std::vector<BowlRow> bowl_rows(const Executor& executor, std::span<const Tensor> weights) {
  std::vector<BowlRow> rows;
  for (const Tensor& tensor : weights) {
    const DataType type = tensor.type();
    if (type == DataType::f64 || type == DataType::int8)
      refuse("weights ", rows.size(), " are ", to_string(type), "; they must be f32, bf16 or f16");
    require_usable(executor, tensor,
                   {"weights", rows.size(), tensor.size(), Order::row_major, false, type});
    rows.push_back({tensor.data(), type});
  }
  return rows;
}

}  // namespace

Bowl::Bowl(const Executor& executor, std::span<const Tensor> weights, std::uint64_t seed)
    : executor_(executor),
      seed_(seed),
      sizes_(sizes_of(weights)),
      chunks_(executor, sizes_, block),
      rows_(executor, "fusedstep::weights", bowl_rows(executor, weights)),
      gradients_(executor, "fusedstep::gradients", std::vector<void*>(weights.size())),
      scores_(executor, "fusedstep::scores", chunks_.size() * std::int64_t{sizeof(BowlScore)}),
      host_scores_(chunks_.size()) {}

BowlScore Bowl::run(const BowlDraw& draw, std::span<const Tensor> gradients) {
  for (std::size_t i = 0; i < sizes_.size(); ++i) {
    bind_tensor(executor_, i < gradients.size() ? gradients[i] : Tensor(),
                {"gradient", i, sizes_[i], Order::row_major, true}, gradients_, i);
  }
  launch(chunks_.work("fusedstep::dense::bowl"),
         BowlArgs{chunks_.resident(), rows_.resident(), gradients_.resident(), seed_, draw,
                  scores_.as<BowlScore>()});
  executor_.download(host_scores_.data(), scores_.as<void>(), scores_.bytes());
  BowlScore total;
  for (const BowlScore& score : host_scores_)
    total = {total.squares + score.squares, total.right + score.right};
  return total;
}

}  // namespace fusedstep::detail
