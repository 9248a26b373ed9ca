// An optimizer's step in a CUDA graph, and the ring through which uploads go.
#include <cmath>
#include <numeric>
#include <optional>

#include <gmock/gmock.h>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/graph.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/kernels/core/convert.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/upload_ring.hpp>
#include <fusedstep/kernels/emulator/gpu.hpp>
#include <fusedstep/kernels/optim/multi_tensor_adam.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/kernels/optim/schedule.hpp>

namespace fusedstep::test {
namespace {

class Graphs : public OnEveryBackend {};

/// Trains through a script, and returns each step's result and the last state. The steps 'a', 'b'
/// and 'p' each have gradients at addresses of their own, and 'b' lacks one. On a GPU, 'a' and 'b'
/// are graphs, which are captured before their first use. 's' saves, and 'l' loads what was saved.
std::vector<std::string> train_by_script(const Executor& executor, std::string_view rule,
                                         DataType state) {
  Arrays arrays(executor);
  Random random(3);
  const DataType type = state == DataType::bf16 ? state : DataType::f32;
  const auto model = [&] {
    return std::vector{arrays.add_as(type, random.values(300)),
                       arrays.add_as(type, random.values(33))};
  };
  Optimizer optimizer(executor, model(), rule, {.state = state},
                      {.dynamic_scale = DynamicScale{.growth_interval = 2}, .seed = 7});
  std::array gradients{model(), model(), model()};
  gradients[1][1] = Tensor();
  std::array<std::optional<Graph>, 2> graphs;
  std::array<std::optional<StepResult>, 3> results;
  SavedState saved;
  std::vector<std::string> lines;
  for (const char action : std::string_view("aaapbaspabla")) {
    if (action == 's') saved = optimizer.save();
    if (action == 'l') optimizer.load(saved);
    const std::size_t kind = std::string_view("abp").find(action);
    if (kind == std::string_view::npos) continue;
    const auto step = [&] { results[kind] = optimizer.step(gradients[kind]); };
    const bool replays = action != 'p' && !executor.on_host();
    if (replays && !graphs[kind]) graphs[kind].emplace(executor, step);

    Values values = random.values(300);
    if (lines.size() == 1 || lines.size() == 6) values[5] = INFINITY;
    const Tensor& gradient = gradients[kind][0];
    executor.upload(gradient.data(), array_of(values, type).bytes.data(), gradient.bytes());
    optimizer.set_lr(
        Schedule{.lr = 0.1, .warmup_steps = 3, .cosine_end = 20}.at(std::ssize(lines)));
    replays ? graphs[kind].value().replay() : step();
    const StepResult& result = results[kind].value();
    lines.push_back(detail::concat(result.grad_scale(), ' ', std::hexfloat,
                                   result.skipped() ? -1 : result.grad_norm()));
  }
  EXPECT_THAT(lines[1], testing::EndsWith("-0x1p+0"));
  std::ranges::copy(checksums_of(optimizer.state()), std::back_inserter(lines));
  return lines;
}

TEST_P(Graphs, ReplayEveryRuleAsPlainStepsOnTheCpu) {
  for (const RuleInfo& rule : rule_table()) {
    EXPECT_EQ(train_by_script(executor(), rule.name, DataType::f32),
              train_by_script(Executor::host(), rule.name, DataType::f32))
        << rule.name;
  }
}

TEST_P(Graphs, RoundNarrowStateAfreshInEachReplay) {
  for (const DataType state : {DataType::bf16, DataType::int8}) {
    EXPECT_EQ(train_by_script(executor(), "adamw", state),
              train_by_script(Executor::host(), "adamw", state));
  }
}

TEST_P(Graphs, TakeNoStepWhileTheyAreCaptured) {
  Arrays arrays(executor());
  const Tensor weights = arrays.add({0});
  const Tensor one = arrays.add({1});
  Optimizer optimizer(executor(), {weights}, "sgd", {.lr = 1});
  const std::vector before = checksums_of(optimizer.state());
  const Graph twice(executor(), [&] {
    optimizer.step({one});
    optimizer.step({one});
  });
  EXPECT_EQ(checksums_of(optimizer.state()), before);
  twice.replay();
  optimizer.set_lr(10);
  twice.replay();
  optimizer.set_lr(100);
  optimizer.step({one});
  EXPECT_EQ(arrays.read(weights), Values{-122});
  EXPECT_THAT(optimizer.step_counts(), testing::ElementsAre(5));
}

TEST_P(Graphs, RefuseWhatCannotBeReplayedAndChangeNothing) {
  const Executor gpu = executor();
  Arrays arrays(gpu);
  const Tensor weights = arrays.add({0});
  const Tensor gradient = arrays.add({1});
  const std::vector<std::vector<Tensor>> lists{
      {gradient}, {weights}, {arrays.add({0})}, {arrays.add({0})}};
  Optimizer optimizer(gpu, {weights}, "adam", {.lr = 1});
  const StepResult result = optimizer.step({gradient});
  const SavedState saved = optimizer.save();
  const std::vector before = checksums_of(optimizer.state());
  const std::vector<std::pair<std::function<void()>, const char*>> calls{
      {[&] { optimizer.set_lr(2); }, "a change of the learning rate"},
      {[&] { optimizer.set_grad_scale(2); }, "a copy from the host"},
      {[&] { optimizer.set_step_counts({9}); }, "a copy from the host"},
      {[&] { result.skipped(); }, "a copy to the host"},
      {[&] { optimizer.grad_scale(); }, "a copy to the host"},
      {[&] { optimizer.save(); }, "a wait for the GPU"},
      {[&] { optimizer.load(saved); }, "a wait for the GPU"},
      {[&] { optimizer.refresh_masters(); }, "convert"},
      {[&] { const Optimizer other(gpu, {weights}, "sgd"); }, "building an optimizer"},
      {[&] { multi_tensor_adam(gpu, 32, false, lists, 1, 0.9, 0.9, 1e-8, 1, 1, 1, 0); },
       "multi_tensor_adam"}};
  for (const auto& [call, start] : calls) {
    EXPECT_THAT(capture_refusal_of(gpu, call),
                testing::AllOf(testing::StartsWith(start),
                               testing::EndsWith("cannot be captured in a CUDA graph")));
  }
  EXPECT_EQ(checksums_of(optimizer.state()), before);
  EXPECT_EQ(optimizer.settings().lr, 1);
  EXPECT_EQ(optimizer.assigned_scale(), 1);
}

TEST_P(Graphs, ZeroABufferOnceIfItIsMadeDuringTheCapture) {
  const Executor gpu = executor();
  Buffer made;
  const Graph graph(gpu, [&] { made = Buffer(gpu, "made", 4); });
  EXPECT_TRUE(graph.empty());
  EXPECT_EQ(Arrays(gpu).read({made.as<float>(), 1}), Values{0});
}

INSTANTIATE_TEST_SUITE_P(On, Graphs, every_gpu_backend(), backend_name);

class Uploads : public OnEveryBackend {
 protected:
  using Ring = detail::UploadRing;

  /// Uploads the numbers from 0 on in parts of `length`, all out of one array, and reads them back.
  static void check_parts(std::size_t parts, std::size_t length) {
    const Executor gpu = executor();
    const std::size_t bytes = length * sizeof(std::uint32_t);
    // A `Buffer` would be zeroed first, which takes long on the emulated GPU.
    const auto memory = detail::allocate(gpu, "uploads", parts * bytes);
    std::vector<std::uint32_t> part(length);
    for (std::size_t i = 0; i < parts; ++i) {
      std::iota(part.begin(), part.end(), static_cast<std::uint32_t>(i * length));
      gpu.upload(memory.get() + i * bytes, part.data(), bytes);
      std::ranges::fill(part, ~0U);
    }
    std::vector<std::uint32_t> found(parts * length);
    gpu.download(found.data(), memory.get(), parts * bytes);
    std::size_t right = 0;
    while (right < found.size() && found[right] == right) ++right;
    EXPECT_EQ(right, found.size());
  }
};

TEST_P(Uploads, LeaveTheirSourceFreeOnReturn) { check_parts(700, 25); }

TEST_P(Uploads, GoRoundTheRing) { check_parts(2 * Ring::slots + 3, Ring::slot_bytes / 8 + 1); }

TEST_P(Uploads, MayBeLargerThanTheRing) {
  check_parts(1, (Ring::slots + 2) * Ring::slot_bytes / 4 + 1);
}

INSTANTIATE_TEST_SUITE_P(On, Uploads, every_gpu_backend(), backend_name);

TEST(EmulatedGraphs, KeepArgumentsButReadMemoryWhenReplayed) {
  const Executor gpu = Executor::emulated_gpu();
  Arrays arrays(gpu);
  const Tensor target = arrays.add({0});
  float source = 1;
  const Graph graph(gpu, [&] { detail::copy_in_order(gpu, target.data(), &source, 4); });
  EXPECT_EQ(arrays.read(target), Values{0});
  source = 2;
  graph.replay();
  EXPECT_EQ(arrays.read(target), Values{2});
}

TEST(EmulatedGraphs, AreSpoiltByWhatCudaForbids) {
  const Executor gpu = Executor::emulated_gpu();
  Buffer buffer(gpu, "freed", 4);
  const std::vector<std::function<void()>> calls{
      [] { detail::emulator::wait(); }, [] { detail::emulator::allocate("new", 4); },
      [&] { detail::allocate_pinned(gpu, 4); }, [&] { buffer = {}; },
      [&] { detail::device_launcher(gpu).make_event()->wait(); }};
  for (const auto& call : calls) {
    EXPECT_THAT(failure_of([&] { return Graph(gpu, call); }),
                testing::EndsWith("is not permitted while the stream is being captured"));
  }
}

TEST(OptimizerSteps, NeitherWaitNorAllocateOnTheGpu) {
  const Executor gpu = Executor::emulated_gpu();
  Arrays arrays(gpu);
  const std::array gradients{arrays.add({1}), arrays.add({2})};
  Optimizer optimizer(gpu, {arrays.add({0})}, "sgd");
  const StepResult kept = optimizer.step({gradients[0]});
  gpu.fence();
  const std::int64_t waits = detail::emulator::wait_count();
  const std::int64_t allocations = detail::emulator::allocation_count();
  // There are more uploads than the ring has slots, and more steps than a page has records.
  for (int step = 0; step < 1100; ++step) {
    optimizer.set_lr(1.0 / (1 + step));
    optimizer.step({gradients[step % 2]});
  }
  EXPECT_EQ(detail::emulator::wait_count(), waits);
  EXPECT_EQ(detail::emulator::allocation_count(), allocations);
  EXPECT_FALSE(kept.skipped());
}

}  // namespace
}  // namespace fusedstep::test
