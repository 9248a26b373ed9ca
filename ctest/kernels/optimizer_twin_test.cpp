// Compares optimizers with the reference bit for bit, on random sizes, offsets, types and settings.
#include <array>
#include <cmath>

#include <gmock/gmock.h>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/reference/optim/optimizer.hpp>

namespace fusedstep::test {
namespace {

using enum DataType;

struct Kind {
  DataType weights, state;
  std::optional<DataType> copy = {};
};

constexpr std::array<Kind, 10> kinds{{{f32, f32},
                                      {f32, f32, bf16},
                                      {f32, f32, f16},
                                      {f64, f64},
                                      {bf16, f32},
                                      {f16, f32},
                                      {bf16, bf16},
                                      {f32, int8},
                                      {f32, int8, bf16},
                                      {bf16, int8}}};

RuleOptions random_options(const RuleInfo& rule, Random& random) {
  RuleOptions options;
  for (const SettingInfo& setting : setting_table()) {
    if (rule.defaults.*setting.option && random.below(3) != 0) {
      options.*setting.option = static_cast<double>(1 + random.below(999)) / 1000;
    }
  }
  for (const SwitchInfo& setting : switch_table()) {
    if (rule.defaults.*setting.option) options.*setting.option = random.below(2) == 0;
  }
  if (options.eps && random.below(3) == 0) options.eps = random.below(2) == 0 ? 1e-20 : 1e-200;
  if (!options.momentum) options.nesterov.reset();
  if (options.nesterov == true) options.dampening.reset();
  return options;
}

/// Steps an optimizer and the reference side by side. Each tensor has a group of its own.
class Twins {
 public:
  Twins(const Executor& executor, const RuleInfo& rule, const StepOptions& options, Random& random)
      : arrays_(executor),
        random_(random),
        twin_(std::string(rule.name), resolve_step_options(options)) {
    for (int i = 0; i < 70; ++i) {
      const std::int64_t size =
          random.below(std::array{40'000, 3, 600, 600, 100, 2000, 130}[i % 7]);
      add(rule, kinds[i % kinds.size()], size);
    }
    optimizer_.emplace(executor, groups_, rule.name, RuleOptions{}, options);
    guarded_ = resolve_step_options(options).guard;
  }

  /// Takes one step, with each of the `odd` values put at a random place in every gradient.
  void step(const Values& odd = {}) {
    std::vector<Tensor> tensors(groups_.size());
    std::vector<std::optional<Array>> gradients(groups_.size());
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      if (random_.below(5) == 0) continue;
      Values values = random_.values(expected_[i].weights.size);
      for (const float x : values.empty() ? Values() : odd)
        values[random_.below(std::ssize(values))] = x;
      gradients[i] = array_of(values, expected_[i].weights.type);
      tensors[i] = arrays_.add_array(*gradients[i], random_.below(8));
    }
    const StepResult result = optimizer_->step(tensors);
    const bool taken = twin_.step(expected_, gradients);
    EXPECT_EQ(result.skipped(), !taken);
    EXPECT_EQ(optimizer_->grad_scale(), twin_.grad_scale());
    if (guarded_ && taken) {
      EXPECT_EQ(result.grad_norm(), twin_.grad_norm());
    }
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      EXPECT_TRUE(same_array(arrays_.stored(tensors[i]), gradients[i].value_or(Array())));
    }
  }

  void compare() const {
    const std::vector<std::int64_t> counts = optimizer_->step_counts();
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      SCOPED_TRACE(testing::Message() << "tensor " << i);
      const reference::Parameter& twin = expected_[i];
      EXPECT_EQ(counts[i], twin.steps);
      expect_stored(groups_[i].params[0], twin.weights);
      if (twin.master) expect_stored(optimizer_->masters()[i], *twin.master);
      if (twin.copy) expect_stored(groups_[i].copies[0], *twin.copy);
      for (std::size_t s = 0; s < twin.state.size(); ++s)
        expect_stored(optimizer_->state(s)[i], twin.state[s]);
    }
    EXPECT_TRUE(arrays_.guards_intact());
  }

 private:
  void expect_stored(const Tensor& tensor, const Array& expected) const {
    EXPECT_TRUE(same_array(arrays_.stored(tensor), expected));
  }

  void add(const RuleInfo& rule, const Kind& kind, std::int64_t size) {
    const auto zeros = [&](DataType type) {
      return arrays_.add_array({type, size, std::vector<std::byte>(byte_size(type, size))},
                               random_.below(8));
    };
    const Array weights = array_of(random_.values(size), kind.weights);
    ParamGroup group{{arrays_.add_array(weights, random_.below(8))}, random_options(rule, random_)};
    group.options.state = kind.state;
    const RuleSettings settings = resolve_settings(rule, group.options);
    if (kind.copy) group.copies = {zeros(*kind.copy)};
    if (random_.below(3) != 0) {
      group.state.resize(state_names(rule, settings).size());
      for (std::vector<Tensor>& list : group.state) list = {zeros(kind.state)};
    }
    groups_.push_back(group);
    expected_.push_back({weights, settings, kind.state, kind.copy});
  }

  Arrays arrays_;
  Random& random_;
  std::vector<ParamGroup> groups_;
  std::optional<Optimizer> optimizer_;
  bool guarded_;
  std::vector<reference::Parameter> expected_;
  reference::Optimizer twin_;
};

class OptimizerTwins : public OnEveryBackend {};

TEST_P(OptimizerTwins, AgreeWithAllStoragesInOneOptimizer) {
  const std::array<std::pair<std::int64_t, StepOptions>, 3> variants{
      {{0, {}},
       {32, {.clip_norm = 0.7, .grad_scale = 3, .seed = ~0ULL}},
       {4000 * 32, {.grad_scale = 5, .dynamic_scale = DynamicScale{1.5, 0.3, 2}, .seed = 7}}}};
  Random random(1);
  for (const RuleInfo& rule : rule_table()) {
    for (const auto& [chunk_size, options] : variants) {
      SCOPED_TRACE(testing::Message() << rule.name << ", chunks of " << chunk_size);
      Twins twins(executor(chunk_size), rule, options, random);
      for (int step = 0; step < 5; ++step)
        twins.step(step == 2 && chunk_size != 0 ? Values{NAN} : Values());
      twins.compare();
    }
  }
}

TEST_P(OptimizerTwins, AgreeWhenTheClippingFactorIsSplitInTwo) {
  Random random(3);
  Twins twins(executor(), rule_table().front(), {.clip_norm = 1}, random);
  twins.step({3e35F, -1e33F});
  twins.compare();
}

TEST_P(OptimizerTwins, AgreeOnExtremeValuesWithoutTheGuard) {
  Random random(2);
  for (const RuleInfo& rule : rule_table()) {
    SCOPED_TRACE(rule.name);
    Twins twins(executor(), rule, {}, random);
    twins.step({3e38F, -1e25F, 7e4F});
    twins.compare();
    twins.step({INFINITY, -INFINITY, NAN, -NAN});
    twins.step();
    twins.compare();
  }
}

INSTANTIATE_TEST_SUITE_P(On, OptimizerTwins, every_backend(), backend_name);

}  // namespace
}  // namespace fusedstep::test
