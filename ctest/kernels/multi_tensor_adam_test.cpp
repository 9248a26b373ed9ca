#include <gmock/gmock.h>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/kernels/optim/multi_tensor_adam.hpp>
#include <fusedstep/reference/optim/optimizer.hpp>

namespace fusedstep::test {
namespace {

using enum DataType;
using testing::Each;
using testing::HasSubstr;
using Lists = std::vector<std::vector<Tensor>>;

class MultiTensorAdam : public OnEveryBackend {};

void expect_the_references_bits(const Executor& executor, DataType type, DataType state, int mode,
                                int corrected) {
  Arrays arrays(executor);
  Random random(5);
  Lists lists(type == state ? 4 : 5);
  std::vector<reference::Parameter> expected;
  const RuleSettings settings{.lr = 0.1,
                              .beta1 = 0.8,
                              .beta2 = 0.7,
                              .eps = 1e-3,
                              .weight_decay = 0.3,
                              .bias_correction = corrected == 1};
  for (const int size : {70'001, 0, 5}) {
    expected.push_back({array_of(random.values(size), type), settings, state});
    lists[1].push_back(arrays.add_array(expected.back().weights, 1));
    for (const int list : {2, 3}) lists[list].push_back(arrays.add_as(state, Values(size), list));
    if (type != state) lists[4].push_back(arrays.add(arrays.read(lists[1].back())));
  }
  reference::Optimizer twin(mode == 1 ? "adamw" : "adam", {});
  for (const auto& [step, chunk_size] : {std::pair{1, 65536}, {2, 1}, {3, 1000}}) {
    std::vector<std::optional<Array>> gradients;
    lists[0].clear();
    for (const reference::Parameter& parameter : expected) {
      gradients.emplace_back(array_of(random.values(parameter.weights.size), type));
      lists[0].push_back(arrays.add_array(*gradients.back()));
    }
    multi_tensor_adam(executor, chunk_size, 0, lists, 0.1, 0.8, 0.7, 1e-3, step, mode, corrected,
                      0.3);
    twin.step(expected, gradients);
  }
  for (std::size_t i = 0; i < expected.size(); ++i) {
    EXPECT_TRUE(same_array(arrays.stored(lists[1][i]), expected[i].weights));
    for (const int s : {0, 1})
      EXPECT_TRUE(same_array(arrays.stored(lists[2 + s][i]), expected[i].state[s]));
  }
  EXPECT_TRUE(arrays.guards_intact());
}

TEST_P(MultiTensorAdam, GivesTheReferencesBitsInEveryMode) {
  for (const auto& [type, state] : {std::pair{f32, f32}, {f64, f64}, {bf16, bf16}, {f16, f32}}) {
    for (int modes = 0; modes < 4; ++modes)
      expect_the_references_bits(executor(), type, state, modes % 2, modes / 2);
  }
}

TEST_P(MultiTensorAdam, WritesNothingUnderASetFlagOrAfterARefusal) {
  Arrays arrays(executor());
  const auto ones = [&](DataType type = f32, int size = 3) {
    return arrays.add_as(type, Values(size, 1));
  };
  const Tensor g = ones();
  const Tensor p = ones();
  const Tensor m = ones();
  const Tensor v = ones();
  const Lists fine{{g}, {p}, {m}, {v}};
  const auto refusal = [](const Lists& lists, int chunk_size = 32, double beta1 = 0.9, int step = 1,
                          int mode = 1) {
    return refusal_of([&] {
      multi_tensor_adam(executor(), chunk_size, nullptr, lists, 0.1, beta1, 0.99, 1e-8, step, mode,
                        1, 0.5);
    });
  };
  EXPECT_THAT(refusal({{g}, {p}, {m}}), HasSubstr("has 3 lists"));
  EXPECT_THAT(refusal({{g}, {p}, {m}, {}}), HasSubstr("list v has 0 tensors, but list g has 1"));
  EXPECT_THAT(refusal({{ones(f32, 2)}, {p}, {m}, {v}}), HasSubstr("gradient 0 has 2 values"));
  EXPECT_THAT(refusal({{g}, {p}, {m}, {ones(f64)}}),
              HasSubstr("second state of parameter 0 is f64"));
  EXPECT_THAT(refusal({{g}, {p}, {m}, {m}}), HasSubstr("shares memory"));
  EXPECT_THAT(refusal({{p}, {p}, {m}, {v}}),
              HasSubstr("gradient 0 shares memory with parameter 0"));
  EXPECT_THAT(refusal({{v}, {p}, {m}, {v}}),
              HasSubstr("gradient 0 shares memory with second state"));
  EXPECT_THAT(refusal({{ones(f16)}, {ones(f16)}, {m}, {v}}), HasSubstr("needs an f32 master"));
  EXPECT_THAT(refusal(fine, 0), HasSubstr("chunk_size is 0"));
  EXPECT_THAT(refusal(fine, 32, 1), HasSubstr("beta1 is 1"));
  EXPECT_THAT(refusal(fine, 32, 0.9, 0), HasSubstr("step is 0"));
  EXPECT_THAT(refusal(fine, 32, 0.9, 1, 2), HasSubstr("adam_w_mode is 2"));

  const int set = 7;
  multi_tensor_adam(executor(), 32, &set, fine, 0.1, 0.9, 0.99, 1e-8, 1, 1, 1, 0.5);
  multi_tensor_adam(executor(), 32, true, fine, 0.1, 0.9, 0.99, 1e-8, 1, 1, 1, 0.5);
  for (const Tensor& tensor : {g, p, m, v}) EXPECT_THAT(arrays.read(tensor), Each(1.0F));
  EXPECT_EQ(refusal(Lists(4)), "nothing was refused");
  EXPECT_EQ(refusal(fine), "nothing was refused");
  EXPECT_THAT(arrays.read(p), Each(testing::Lt(1.0F)));
}

INSTANTIATE_TEST_SUITE_P(On, MultiTensorAdam, every_backend(), backend_name);

}  // namespace
}  // namespace fusedstep::test
