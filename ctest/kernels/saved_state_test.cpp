#include <sstream>

#include <gmock/gmock.h>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>

namespace fusedstep::test {
namespace {

using enum DataType;
using testing::HasSubstr;

/// A model with each storage. Its gradients depend on the step alone.
struct Model {
  explicit Model(const Executor& executor) : arrays(executor) {
    for (const auto& [weights, state] :
         {std::pair{f32, f32}, {f64, f64}, {f16, f32}, {bf16, bf16}, {f32, int8}})
      groups.push_back({{arrays.add_as(weights, Random(1).values(130))}, {.state = state}});
    optimizer.emplace(
        executor, groups, "adamw", RuleOptions{.lr = 0.1},
        StepOptions{.grad_scale = 2, .dynamic_scale = DynamicScale{.growth_interval = 2}});
  }

  void take_steps(int first, int end) {
    for (int step = first; step < end; ++step) {
      std::vector<Tensor> gradients;
      gradients.reserve(groups.size());
      for (const ParamGroup& group : groups)
        gradients.push_back(arrays.add_as(group.params[0].type(), Random(step).values(130)));
      gradients[step % 5] = Tensor();
      optimizer->step(gradients);
    }
  }

  Arrays arrays;
  std::vector<ParamGroup> groups;
  std::optional<Optimizer> optimizer;
};

std::string written(const SavedState& state) {
  std::ostringstream stream;
  write_state(stream, state);
  return stream.str();
}

SavedState read_back(const std::string& bytes) {
  std::istringstream stream(bytes);
  return read_state(stream);
}

class SavedStates : public OnEveryBackend {};

TEST_P(SavedStates, ResumeToTheSameBitsOnAnotherExecutor) {
  Model whole(Executor::host({.simd = "portable"}));
  Model resumed(executor());
  whole.take_steps(0, 3);
  resumed.optimizer->load(read_back(written(whole.optimizer->save())));
  for (std::size_t i = 0; i < whole.groups.size(); ++i) {
    const Tensor& from = whole.groups[i].params[0];
    executor().upload(resumed.groups[i].params[0].data(), from.data(), from.bytes());
  }
  whole.take_steps(3, 7);
  resumed.take_steps(3, 7);
  EXPECT_EQ(resumed.optimizer->grad_scale(), 16);
  EXPECT_TRUE(resumed.optimizer->save() == whole.optimizer->save());
  for (std::size_t i = 0; i < whole.groups.size(); ++i) {
    EXPECT_TRUE(same_array(resumed.arrays.stored(resumed.groups[i].params[0]),
                           whole.arrays.stored(whole.groups[i].params[0])));
  }
}

INSTANTIATE_TEST_SUITE_P(On, SavedStates, every_backend(), backend_name);

TEST(SavedState, ListsEachArrayInItsOwnType) {
  const Model model(Executor::host());
  std::string listed;
  for (const auto& [tensor, name, values] : model.optimizer->list_state()) {
    if (tensor >= 2) listed.append(name).append(":").append(to_string(values.type())).append(" ");
  }
  EXPECT_EQ(listed,
            "master:f32 exp_avg:f32 exp_avg_sq:f32 exp_avg:bf16 exp_avg_sq:bf16 exp_avg:int8 "
            "exp_avg_sq:int8 ");
}

TEST(SavedState, ThatDoesNotFitIsRefusedAndChangesNothing) {
  Model model(Executor::host());
  const SavedState fresh = model.optimizer->save();
  model.take_steps(0, 2);
  const SavedState before = model.optimizer->save();
  const auto refusal = [&](const auto& spoil) {
    SavedState state = fresh;
    spoil(state);
    return refusal_of([&] { model.optimizer->load(state); });
  };
  EXPECT_THAT(refusal([](SavedState& s) { s.rule = "adam"; }), HasSubstr("that of 'adam'"));
  EXPECT_THAT(refusal([](SavedState& s) { s.step_counts.pop_back(); }),
              HasSubstr("4 step counts for 5"));
  EXPECT_THAT(refusal([](SavedState& s) { s.step_counts[3] = -1; }),
              HasSubstr("parameter 3 is -1"));
  EXPECT_THAT(refusal([](SavedState& s) { s.arrays.pop_back(); }),
              HasSubstr("nothing more where the optimizer has exp_avg_sq of parameter 4"));
  EXPECT_THAT(refusal([](SavedState& s) { s.arrays.back().type = f32; }),
              HasSubstr("(130 values of f32) where"));
  EXPECT_THAT(refusal([](SavedState& s) { s.arrays.back().bytes.clear(); }),
              HasSubstr("has 0 bytes"));
  EXPECT_THAT(refusal([](SavedState& s) { s.dynamic_scale = -1; }), HasSubstr("grad_scale is -1"));
  EXPECT_TRUE(model.optimizer->save() == before);
}

const SavedState small{
    "sgd", {3}, {{0, "momentum_buffer", bf16, 1, {std::byte{0x80}, std::byte{0x3f}}}}, 1024.0, 2};

TEST(SavedState, OfVersion1StaysReadable) {
  const std::string hex =
      "0300000000000000736764010000000000000003000000000000000000000000009040020000000000000001"
      "0000000000000000000000000000000f000000000000006d6f6d656e74756d5f627566666572020000000000"
      "000001000000000000000200000000000000803f0000000000000000018ad2434a869239";
  std::string bytes = "fusedstep-optimizer/1\n";
  for (std::size_t i = 0; i < hex.size(); i += 2)
    bytes += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
  EXPECT_TRUE(read_back(bytes) == small);
  EXPECT_EQ(written(small), bytes);
}

TEST(SavedState, IsRefusedAfterAnyCutOrFlippedBit) {
  const std::string whole = written(small);
  for (std::size_t i = 0; i < whole.size(); ++i) {
    EXPECT_THAT(refusal_of([&] { return read_back(whole.substr(0, i)); }),
                HasSubstr("saved state"));
    for (int bit = 0; bit < 8; ++bit) {
      std::string damaged = whole;
      damaged[i] = static_cast<char>(damaged[i] ^ (1 << bit));
      EXPECT_THAT(refusal_of([&] { return read_back(damaged); }), HasSubstr("saved state"));
    }
  }
}

TEST(SavedState, ReportsAStreamThatFails) {
  std::ostream broken(nullptr);
  EXPECT_THROW(write_state(broken, small), std::runtime_error);
}

}  // namespace
}  // namespace fusedstep::test
