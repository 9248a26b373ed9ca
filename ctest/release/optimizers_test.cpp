// The released manual's library.md and optimizers.md.
#include <cmath>
#include <fstream>
#include <sstream>

#include <fusedstep/ctest/release/manual.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/core/convert.hpp>
#include <fusedstep/kernels/optim/multi_tensor_adam.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/kernels/optim/schedule.hpp>

namespace fusedstep::test {
namespace {

TEST(Optimizers, EachRuleTakesItsSettings) {
  const auto stepped = [](const char* rule, const RuleOptions& options) {
    const Floats weights = pattern(300, 1);
    const Floats bias = pattern(7, 2);
    Optimizer optimizer(HostSpace(), {weights, bias}, rule, options);
    optimizer.step({pattern(300, 3), pattern(7, 4)});
    optimizer.step(std::vector{pattern(300, 5), pattern(7, 6)});
    return hash_of(weights, bias);
  };
  EXPECT_EQ(stepped("adam", {.amsgrad = true, .maximize = true}), 0x4d0303b35f31eceaU);
  EXPECT_EQ(stepped("adamw", {.lr = 1e-3, .beta1 = 0.8, .beta2 = 0.9, .eps = 1e-6}),
            0xfe7f89553888d066U);
  EXPECT_EQ(stepped("sgd", {.weight_decay = 0.1, .momentum = 0.9, .nesterov = true}),
            0x9999aa0e756d222eU);
  EXPECT_EQ(stepped("sgd", {.momentum = 0.9, .dampening = 0.5}), 0x77d8c1492b4a7d47U);
  EXPECT_EQ(stepped("adagrad", {.lr_decay = 0.1}), 0x7a28fe17854b8a38U);
  EXPECT_EQ(stepped("lion", {}), 0x17a902e04cb3e716U);
  EXPECT_EQ(stepped("lamb", {.bias_correction = false}), 0x40812787599638f8U);
  EXPECT_THROW(stepped("lion", {.momentum = 0.9}), std::invalid_argument);
}

TEST(Optimizers, GroupsHaveSettingsOfTheirOwn) {
  const std::vector views{pattern(300, 1)};
  const Floats bias = pattern(7, 2);
  const Floats embedding = pattern(40, 3);
  const std::vector<ParamGroup> groups{{.params = tensors_of(views)},
                                       {.params = {bias}, .options = {.weight_decay = 0}},
                                       {.params = {embedding}, .frozen = true}};
  Optimizer optimizer(HostSpace(), groups, "adamw", {.lr = 1e-3});
  optimizer.set_lr(Schedule{5e-4, 2, 10}.at(4));
  optimizer.set_lr(1, 2e-4);
  optimizer.set_options(0, {.beta1 = 0.85});
  optimizer.step({pattern(300, 4), Tensor(), Tensor()});
  optimizer.set_frozen(0, true);
  optimizer.step({pattern(300, 5), pattern(7, 6), pattern(40, 7)});
  EXPECT_THAT(optimizer.step_counts(), testing::ElementsAre(1, 1, 0));
  EXPECT_EQ(hash_of(views[0], bias, embedding), 0xb45d1ec1e1202cfdU);
}

TEST(Optimizers, ClipAndScaleTheLoss) {
  double weight = 1;
  double gradient = 2 * 65536;
  Optimizer optimizer(HostSpace(), {{&weight, 1}}, "sgd", {.lr = 0.25},
                      {.guard = true, .clip_norm = 1, .dynamic_scale = DynamicScale{}, .seed = 1});
  const StepResult result = optimizer.step({{&gradient, 1}});
  EXPECT_FALSE(result.skipped());
  EXPECT_EQ(result.grad_norm(), 2);
  EXPECT_NEAR(weight, 0.75, 1e-6);
  gradient = std::nan("");
  EXPECT_TRUE(optimizer.step({{&gradient, 1}}).skipped());
  optimizer.skip_step();
  EXPECT_EQ(optimizer.grad_scale(), 65536 / 4);
  optimizer.set_grad_scale(8);
  EXPECT_EQ(optimizer.grad_scale(), 8);
  EXPECT_EQ(Optimizer(HostSpace(), {{&weight, 1}}, "sgd", {}, {.grad_scale = 4}).grad_scale(), 4);
}

TEST(Optimizers, MixStoragesAndUseTheCallersArrays) {
  const Executor executor(HostSpace(), {.simd = "auto", .chunk_size = 64});
  const Floats weights = pattern(300, 1);
  const Floats master = pattern(300, 2);
  const Floats mean = pattern(300, 3);
  const Halves copy("copy", 300);
  const Halves half("half", 300);
  const Halves table("table", 300);
  const Buffer codes(executor, "codes", byte_size(DataType::int8, 300));
  const std::vector<std::int64_t> sizes{300};
  const Arena bf16(executor, "gradient", sizes, DataType::bf16);
  const Arena f16(executor, "gradient", sizes, DataType::f16);
  const Floats gradient = pattern(300, 4);
  convert(executor, std::vector<Tensor>{gradient, gradient, master},
          std::vector<Tensor>{bf16.tensors()[0], f16.tensors()[0], {half, DataType::f16}});

  const std::vector<ParamGroup> groups{
      {.params = {weights}, .copies = {{copy, DataType::bf16}}},
      {.params = {{table, DataType::bf16}},
       .options = {.state = DataType::int8},
       .state = {{{codes.as<void>(), DataType::int8, 300}}}},
      {.params = {{half.data(), DataType::f16, 300}}, .state = {{mean}}, .masters = {master}}};
  Optimizer optimizer(executor, groups, "lion", {.lr = 0.01});
  optimizer.set_step_counts({0, 5, 5});
  optimizer.step({gradient, bf16.tensors()[0], f16.tensors()[0]});
  EXPECT_EQ(hash_of(weights, copy, table, half, master, mean), 0x94061821bf2b427fU);
  EXPECT_EQ(optimizer.list_state().size(), 4);
  half(0) = 0x3c00;
  optimizer.refresh_masters();
  EXPECT_EQ(master(0), 1);
}

TEST(Optimizers, GoOnFromTheStateThatTheReleaseSaved) {
  const auto adamw = [](const Floats& weights, const Floats& bias) {
    return Optimizer(
        HostSpace(),
        {{.params = {weights}, .options = {.state = DataType::int8}}, ParamGroup{.params = {bias}}},
        "adamw", {}, {.grad_scale = 4, .dynamic_scale = DynamicScale{}});
  };
  const Floats weights = pattern(130, 1);
  const Floats bias = pattern(7, 2);
  Optimizer unbroken = adamw(weights, bias);
  for (const int salt : {3, 4}) unbroken.step({pattern(130, salt), pattern(7, salt)});
  std::stringstream written;
  write_state(written, unbroken.save());

  std::ifstream stored(released_file("optimizer.bin"), std::ios::binary);
  Optimizer resumed = adamw(weights, bias);
  resumed.load(read_state(stored));
  EXPECT_EQ(resumed.save(), read_state(written));
  resumed.step({pattern(130, 5), pattern(7, 5)});
  EXPECT_EQ(hash_of(weights, bias), 0xa4231a58499583c3U);
}

TEST(Optimizers, MultiTensorAdamTakesDeepSpeedsArguments) {
  const std::vector g{pattern(300, 1)};
  const std::vector p{pattern(300, 2)};
  const std::vector m{Floats("m", 300)};
  const std::vector v{Floats("v", 300)};
  const int clear = 0;
  const Kokkos::View<int, Kokkos::HostSpace> set("noop");
  set() = 1;
  multi_tensor_adam(65536, 0, {g, p, m, v}, 1e-3, 0.9, 0.999, 1e-8, 1, 1, 1, 0.01);
  multi_tensor_adam(65536, set, {g, p, m, v}, 1e-3, 0.9, 0.999, 1e-8, 2, 1, 1, 0.01);
  multi_tensor_adam(HostSpace(), 65536, &clear, {g, p, m, v}, 1e-3, 0.9, 0.999, 1e-8, 2, 0, 0, 0.1);
  EXPECT_EQ(hash_of(p[0], m[0], v[0]), 0x07c69fecbf702850U);
}

TEST(Executors, EachTuningAndTheEmulatedGpuGiveOneResult) {
  const auto stepped = [](const Executor& executor) {
    std::vector<float> values(300);
    fill_pattern(values.data(), 300, 1);
    const Buffer buffer(executor, "weights", 1200);
    const Buffer gradient(executor, "gradient", 1200);
    executor.upload(buffer.as<float>(), values.data(), 1200);
    executor.upload(gradient.as<float>(), values.data(), 1200);
    Optimizer(executor, {{buffer.as<float>(), 300}}, "adamw").step({{gradient.as<float>(), 300}});
    executor.fence();
    executor.download(values.data(), buffer.as<float>(), 1200);
    return hash_of(values);
  };
  std::vector<Executor> executors{Kokkos::DefaultExecutionSpace(), Executor::emulated_gpu()};
  for (const std::string_view simd : available_simd()) {
    const Tuning tuning{.simd = std::string(simd),
                        .chunk_size = 32,
                        .threads = 2,
                        .prefetch_bytes = 768,
                        .team_size = 2};
    executors.emplace_back(HostSpace(), tuning);
  }
  for (const Executor& executor : executors) EXPECT_EQ(stepped(executor), 0xab05a2f7797bedcaU);
}

}  // namespace
}  // namespace fusedstep::test
