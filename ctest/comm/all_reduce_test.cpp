// Runs alone and on 2, 3 and 4 ranks. Nothing here may end a test early on only some of them.
#include <chrono>
#include <numeric>
#include <thread>

#include <gmock/gmock.h>

#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/ctest/comm/world.hpp>
#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/reference/comm/all_reduce.hpp>

namespace fusedstep::test {
namespace {

using reference::Gradients;
using reference::Worker;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using Sizes = std::vector<std::int64_t>;

class Exchange : public OnEveryBackend {};

/// The real exchange beside the reference, on unaligned tensors between guards.
class Checked {
 public:
  Checked(const Executor& executor, const Sizes& sizes, const AllReduceOptions& options,
          std::int64_t max_message_bytes = 1 << 30)
      : executor_(executor),
        sizes_(sizes),
        real_(executor, world(max_message_bytes), sizes, options),
        twin_(options.codec, options.reduction == Reduction::mean, options.guard) {}

  /// Takes all workers, of which this rank uses its own. Returns the first result, or none if the
  /// exchange is skipped.
  Values run(const std::vector<Worker>& workers) {
    Arrays arrays(executor_);
    const WorkerRange local = real_.local_workers();
    std::vector<std::vector<Tensor>> gradients(local.count, std::vector<Tensor>(sizes_.size()));
    std::vector<Tensor> results(sizes_.size());
    for (std::size_t i = 0; i < sizes_.size(); ++i) {
      for (int w = 0; w < std::ssize(workers); ++w) {
        const std::optional<Values>& gradient = workers[w].gradients[i];
        if (!gradient) continue;
        if (results[i].absent()) results[i] = arrays.add(Values(sizes_[i], untouched), w % 8);
        if (w >= local.first && w < local.first + local.count) {
          gradients[w - local.first][i] = arrays.add(*gradient, (w + sizes_[i]) % 8);
        }
      }
    }
    std::vector<Contribution> parts(local.count);
    for (int w = 0; w < local.count; ++w)
      parts[w] = {gradients[w], workers[local.first + w].samples};

    const bool skipped = real_.run(parts, results).skipped();
    const std::optional<Gradients> expected = twin_.run(workers);
    EXPECT_EQ(skipped, !expected);
    for (std::size_t i = 0; i < sizes_.size(); ++i) {
      const Values as_before(results[i].size(), untouched);
      EXPECT_TRUE(same_bits(arrays.read(results[i]),
                            expected ? (*expected)[i].value_or(as_before) : as_before))
          << "tensor " << i;
    }
    EXPECT_TRUE(arrays.guards_intact());
    return skipped ? Values() : arrays.read(results[0]);
  }

  const AllReduce& real() const { return real_; }

 private:
  static constexpr float untouched = 777;

  Executor executor_;
  Sizes sizes_;
  AllReduce real_;
  reference::AllReduce twin_;
};

std::vector<Worker> each_with(const std::vector<Values>& gradients) {
  std::vector<Worker> workers;
  workers.reserve(gradients.size());
  for (const Values& gradient : gradients) workers.push_back({{gradient}});
  return workers;
}

std::vector<Worker> random_workers(int count, const Sizes& sizes, Random& random) {
  std::vector<Worker> workers(count);
  for (Worker& worker : workers) {
    worker.samples = random.below(6);
    for (const std::int64_t size : sizes) {
      worker.gradients.push_back(random.below(6) == 0 ? std::nullopt
                                                      : std::optional(random.values(size)));
    }
  }
  return workers;
}

TEST_P(Exchange, MatchesTheReferenceForAnyWorkersBucketsAndMessages) {
  const Sizes sizes{1, 2, 0, 7, 33, 1023, 1024, 1025, 30'001, 32};
  Random random(2);
  for (const CodecInfo& codec : codec_table()) {
    for (const int workers : {1, 2, 3, 4, 7, 13}) {
      SCOPED_TRACE(testing::Message() << codec.name << ", " << workers << " workers");
      const AllReduceOptions options{
          std::string(codec.name), workers == 2 || workers == 7 ? Reduction::sum : Reduction::mean,
          workers, workers > 3, workers == 2 ? 0 : 4096 * workers};
      Checked exchange(executor(), sizes, options, workers == 3 ? 100 : 1 << 30);
      for (int step = 0; step < 4; ++step) exchange.run(random_workers(workers, sizes, random));
    }
  }
}

TEST_P(Exchange, WorksWithFewerBlocksThanRanks) {
  Random random(3);
  for (const CodecInfo& codec : codec_table()) {
    for (const std::int64_t size : {0, 1, 2, 7, 33}) {
      Checked exchange(executor(), {size}, {.codec = std::string(codec.name), .workers = 3});
      for (int step = 0; step < 2; ++step) exchange.run(random_workers(3, {size}, random));
    }
  }
}

TEST_P(Exchange, KeepsZerosAndSubnormalsFinite) {
  Checked exchange(executor(), {1024}, {.codec = "sign", .workers = 1});
  EXPECT_THAT(exchange.run(each_with({Values(1024)})), Each(0.0F));
  Values tiny(1024, 1e-40F);
  tiny[5] = 3e-40F;
  EXPECT_THAT(exchange.run(each_with({tiny})), Each(testing::FloatNear(1e-40F, 1e-42F)));
  EXPECT_THAT(Arrays(executor()).read(exchange.real().owner_residual()), Each(0.0F));
}

TEST_P(Exchange, SkipsOnAllRanksAndKeepsTheResiduals) {
  Checked exchange(executor(), {4}, {"sign", Reduction::mean, 2, true});
  const Values fine{1, 3, -2, -6};
  EXPECT_THAT(exchange.run(each_with({fine, fine})), ElementsAre(2, 2, -4, -4));
  for (const float bad : {NAN, -INFINITY, 3e38F, 0x1.000002p100F}) {
    EXPECT_THAT(exchange.run(each_with({fine, {1, 1, 1, bad}})), testing::IsEmpty());
  }
  EXPECT_THAT(exchange.run({{{fine}, 0}, {{fine}, 0}}), testing::IsEmpty());
  EXPECT_THAT(exchange.run(each_with({fine, fine})), testing::Contains(-8));
}

TEST_P(Exchange, TakesTheMeanOverSamplesAndNotOverRanks) {
  Checked exchange(executor(), {1}, {"exact", Reduction::mean, 4});
  EXPECT_THAT(exchange.run(each_with({{1}, {2}, {3}, {10}})), ElementsAre(4));
}

TEST(InPlace, LosesNothingOverManySteps) {
  const auto transport = world();
  AllReduce all_reduce(Executor::host(), transport, {3000},
                       {.codec = "sign", .bucket_bytes = 4096});
  const Arrays host(Executor::host());
  Random random(10 + transport->rank());
  // Each value has its own weight, so that errors cannot cancel within a block.
  const auto weighted = [](const Values& values) {
    double sum = 0;
    for (std::size_t i = 0; i < values.size(); ++i)
      sum += static_cast<double>(values[i]) * static_cast<double>(i % 1024 % 7);
    return sum;
  };
  double mine = 0;
  double received = 0;
  for (int step = 0; step < 50; ++step) {
    Values values = random.values(3000);
    mine += weighted(values);
    all_reduce.run({Tensor(values.data(), 3000)});
    received += weighted(values);
  }
  mine -= weighted(host.read(all_reduce.worker_residual(0))) +
          weighted(host.read(all_reduce.owner_residual()));
  const std::vector<double> all = detail::gather(*transport, mine);
  EXPECT_NEAR(std::reduce(all.begin(), all.end()), received, 0.05);
}

TEST(InPlace, AlternatesSizesWithOneRankSlow) {
  const auto transport = world();
  AllReduce small(Executor::host(), transport, {64});
  AllReduce large(Executor::host(), transport, {65'536}, {.bucket_bytes = 32'768});
  int wrong = 0;
  for (int turn = 0; turn < 1000; ++turn) {
    if (transport->rank() == 1 && turn % 25 == 0)
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    Values values(turn % 2 == 0 ? 64 : 65'536, static_cast<float>(turn));
    (turn % 2 == 0 ? small : large).run({Tensor(values.data(), values.size())});
    wrong += values != Values(values.size(), static_cast<float>(turn * transport->size())) ? 1 : 0;
  }
  EXPECT_EQ(wrong, 0);
}

std::string refusal_to_build(const Sizes& sizes, const AllReduceOptions& options) {
  return refusal_of([&] { return AllReduce(Executor::host(), world(), sizes, options); });
}

TEST(AllReduceRefusal, NamesTheCause) {
  EXPECT_THAT(refusal_to_build({1}, {.codec = "zip"}), HasSubstr("'zip'; choose from exact, sign"));
  EXPECT_THAT(refusal_to_build({1}, {.workers = -2}), HasSubstr("workers is -2"));
  EXPECT_THAT(refusal_to_build({1, -1}, {}), HasSubstr("tensor 1 has the negative size"));
  AllReduce all_reduce(Executor::host(), world(), {2});
  Values three(3);
  EXPECT_THAT(refusal_of([&] { all_reduce.run({Tensor(three.data(), 3)}); }),
              HasSubstr("result 0 has 3 values; expected 2"));
  EXPECT_THAT(refusal_of([&] { all_reduce.run({Tensor(three.data(), 2)}, -1); }),
              HasSubstr("-1 samples"));
}

TEST(AllReduceRefusal, ReachesAllRanksIfOneDisagrees) {
  if (world()->size() == 1) GTEST_SKIP() << "this needs several ranks";
  const bool odd = world()->rank() == 1;
  EXPECT_THAT(refusal_to_build({1}, {.codec = odd ? "zip" : "sign"}),
              HasSubstr("the codec: rank 0 has sign, rank 1 has zip"));
  EXPECT_THAT(refusal_to_build(odd ? Sizes{1, 2} : Sizes{2, 1}, {}), HasSubstr("the tensor sizes"));
}

INSTANTIATE_TEST_SUITE_P(On, Exchange, every_backend(), backend_name);

}  // namespace
}  // namespace fusedstep::test
