#include <cfloat>
#include <utility>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/table.hpp>
#include <fusedstep/kernels/launch/launch.hpp>
#include <fusedstep/kernels/launch/wave.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/kernels/optim/step.hpp>
#include <fusedstep/kernels/optim/written_arrays.hpp>
#include <fusedstep/kernels/reduce/range_check.hpp>

namespace fusedstep {
namespace {

using detail::refuse;
using detail::WrittenArrays;

std::vector<RuleSettings> settings_of(const std::vector<ParamGroup>& groups, const RuleInfo& rule,
                                      const RuleOptions& options) {
  resolve_settings(rule, options);  // Refuses a bad setting even if there is no group.
  std::vector<RuleSettings> settings;
  settings.reserve(groups.size());
  for (const ParamGroup& group : groups) {
    settings.push_back(resolve_settings(rule, options, group.options));
  }
  return settings;
}

std::vector<detail::TensorArrays> rows_of(const std::vector<ParamGroup>& groups,
                                          const WrittenArrays& arrays) {
  std::vector<detail::TensorArrays> rows;
  for (std::int64_t group = 0; group < std::ssize(groups); ++group) {
    rows.resize(rows.size() + groups[group].params.size(), {{}, group});
  }
  for (std::size_t list = 0; list < arrays.lists().size(); ++list) {
    for (std::size_t i = 0; i < rows.size(); ++i)
      rows[i].array[list] = arrays.lists()[list][i].floats();
  }
  return rows;
}

}  // namespace

class Optimizer::Plan {
 public:
  Plan(const Executor& executor, const std::vector<ParamGroup>& groups, const RuleInfo& rule,
       const RuleOptions& options, const StepOptions& step_options)
      : executor_(executor),
        rule_(rule.index),
        guard_(step_options.guard),
        groups_(executor, "fusedstep::groups", settings_of(groups, rule, options)),
        arrays_(executor, groups, rule.states),
        count_(std::ssize(arrays_.params())),
        bound_(count_),
        tensors_(executor, "fusedstep::tensors", rows_of(groups, arrays_)),
        gradients_(executor, "fusedstep::gradients", std::vector<const float*>(count_)),
        chunks_(
            executor, "fusedstep::chunks",
            detail::split_into_chunks(detail::sizes_of(arrays_.params()), executor.chunk_size())),
        cost_(running_cost(chunks_.rows())),
        step_counts_(executor, "fusedstep::step_counts", count_ * std::int64_t{sizeof(count_)}),
        rules_(executor, "fusedstep::rules", count_ * std::int64_t{sizeof(detail::RuleSlot)}),
        verdicts_(executor) {}

  StepResult step(std::span<const Tensor> gradients) {
    bind(gradients);
    auto [verdict, stamp, result] = verdicts_.next();
    const detail::StepTables tables{rule_,
                                    count_,
                                    tensors_.resident(),
                                    gradients_.resident(),
                                    groups_.resident(),
                                    step_counts_.as<std::int64_t>(),
                                    rules_.as<detail::RuleSlot>(),
                                    verdict,
                                    stamp};
    const detail::Chunk* chunks = chunks_.resident();
    const std::int64_t chunk_count = std::ssize(chunks_.rows());
    if (guard_) {
      detail::launch({executor_, "fusedstep::optim::guard", chunk_count, cost_.data()},
                     detail::RangeCheckArgs{chunks, chunk_count, tables.gradients, count_, FLT_MAX,
                                            verdict, stamp});
    }
    detail::launch(
        {executor_, "fusedstep::optim::prologue", detail::ceil_div(count_, detail::lanes)},
        detail::PrologueArgs{tables});
    detail::launch({executor_, "fusedstep::optim::update", chunk_count, cost_.data()},
                   detail::UpdateArgs{tables, chunks});
    return std::move(result);
  }

  const std::vector<Tensor>& state(std::size_t array) const {
    const std::size_t states = arrays_.lists().size() - 1;
    if (array >= states) refuse("there is no state ", array, "; the rule keeps ", states);
    return arrays_.lists()[1 + array];
  }

  std::vector<std::int64_t> step_counts() const {
    std::vector<std::int64_t> counts(count_);
    executor_.download(counts.data(), step_counts_.as<std::int64_t>(), step_counts_.bytes());
    return counts;
  }

 private:
  void bind(std::span<const Tensor> gradients) {
    if (std::ssize(gradients) != count_) {
      refuse("step got ", gradients.size(), " gradients for ", count_, " parameters");
    }
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i] == bound_[i]) continue;
      const Tensor& param = arrays_.params()[i];
      bind_tensor(executor_, gradients[i], {"gradient", i, param.size(), param.order(), false},
                  gradients_, i);
      bound_[i] = gradients[i];
    }
  }

  Executor executor_;
  int rule_;
  bool guard_;
  detail::Table<RuleSettings> groups_;
  WrittenArrays arrays_;
  std::int64_t count_;
  std::vector<Tensor> bound_;  ///< The gradients in the table, which need no second check.
  detail::Table<detail::TensorArrays> tensors_;
  detail::Table<const float*> gradients_;
  detail::Table<detail::Chunk> chunks_;
  std::vector<std::int64_t> cost_;
  Buffer step_counts_;
  Buffer rules_;
  detail::VerdictLog verdicts_;
};

Optimizer::Optimizer(const Executor& executor, std::vector<Tensor> params, std::string_view rule,
                     const RuleOptions& options, const StepOptions& step_options)
    : Optimizer(executor, std::vector<ParamGroup>(1, {.params = std::move(params)}), rule, options,
                step_options) {}

Optimizer::Optimizer(const Executor& executor, const std::vector<ParamGroup>& groups,
                     std::string_view rule, const RuleOptions& options,
                     const StepOptions& step_options)
    : plan_(std::make_unique<Plan>(executor, groups, find_rule(rule), options, step_options)) {}

Optimizer::Optimizer(Optimizer&& other) noexcept = default;
Optimizer& Optimizer::operator=(Optimizer&& other) noexcept = default;
Optimizer::~Optimizer() = default;

StepResult Optimizer::step(std::span<const Tensor> gradients) { return plan_->step(gradients); }

const std::vector<Tensor>& Optimizer::state(std::size_t array) const { return plan_->state(array); }

std::vector<std::int64_t> Optimizer::step_counts() const { return plan_->step_counts(); }

}  // namespace fusedstep
