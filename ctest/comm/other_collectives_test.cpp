#include <gmock/gmock.h>

#include <fusedstep/comm/broadcast.hpp>
#include <fusedstep/ctest/comm/checked.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

namespace fusedstep::test {
namespace {

using testing::HasSubstr;

class Collectives : public OnEveryBackend {};

/// Checks three calls with random settings: one in place, one with separate results, and one
/// through `start`. Only owners have the values.
template <class Real>
void check_random_copy(const Executor& executor, const CodecInfo& codec, bool broadcasts,
                       Random& random) {
  SCOPED_TRACE(codec.name);
  const Sizes& sizes = awkward_sizes;
  const CopyOptions options{std::string(codec.name), random_bucket_bytes(random),
                            type_of<Real>,           random_encoding(codec, random),
                            random.below(2) == 0,    random_columns(codec, sizes.size(), random)};
  std::vector<int> owners = random_owners(sizes.size(), random);
  if (broadcasts) owners = std::vector<int>(sizes.size(), owners.front());
  const std::shared_ptr<Transport> transport = random_transport(random);
  std::optional<Broadcast> broadcast;
  std::optional<AllGather> all_gather;
  AllGather& copy = broadcasts ? broadcast.emplace(executor, transport, sizes, owners[0], options)
                               : all_gather.emplace(executor, transport, sizes, owners, options);
  reference::Exchange<Real> twin({.codec = options.codec,
                                  .encoding = options.encoding,
                                  .residuals = options.residuals,
                                  .columns = options.columns});

  for (int step = 0; step < 3; ++step) {
    Arrays arrays(executor);
    reference::GradientsOf<Real> values;
    std::vector<Tensor> sources;
    std::vector<Tensor> results;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const std::vector<Real> own = random_reals<Real>(sizes[i], random);
      values.emplace_back(own);
      sources.push_back(owners[i] == transport->rank()
                            ? arrays.add_array(array_of(own, options.type), 1)
                            : Tensor());
      results.push_back(step == 0 && !sources[i].absent()
                            ? sources[i]
                            : arrays.add_as(options.type, Values(sizes[i], 777), 3));
    }
    if (step == 0) copy.run(results);
    if (step == 1) copy.run(sources, results);
    if (step == 2) copy.start(sources, results);
    copy.wait();
    const auto expected = broadcasts ? twin.broadcast(values) : twin.all_gather(values);
    for (std::size_t i = 0; i < sizes.size(); ++i)
      EXPECT_TRUE(same_array(arrays.stored(results[i]), array_of(*expected[i], options.type)))
          << "tensor " << i;
    EXPECT_TRUE(arrays.guards_intact());
  }
}

TEST_P(Collectives, ReduceScatterMatchesTheReference) {
  Random random(6);
  for (const CodecInfo& codec : codec_table()) {
    for (const int workers : {1, 6})
      check_random_sum<float, ReduceScatter>(executor(), codec, workers, random);
    check_random_sum<double, ReduceScatter>(executor(), codec, 3, random);
  }
}

TEST_P(Collectives, AllGatherAndBroadcastMatchTheReference) {
  Random random(7);
  for (const CodecInfo& codec : codec_table()) {
    for (const bool broadcasts : {false, true}) {
      check_random_copy<float>(executor(), codec, broadcasts, random);
      check_random_copy<double>(executor(), codec, broadcasts, random);
    }
  }
}

TEST(Slices, OfOneArrayAreScatteredAndGatheredAsInMpi) {
  const auto transport = world();
  const int ranks = transport->size();
  Values values;
  Values expected;
  for (int i = 0; i < 3 * ranks; ++i) {
    values.push_back(static_cast<float>(i * (transport->rank() + 1)));
    expected.push_back(static_cast<float>(i * ranks * (ranks + 1)) / 2);
  }
  std::vector<Tensor> slices(ranks);
  for (std::size_t rank = 0; rank < slices.size(); ++rank) slices[rank] = {&values[3 * rank], 3};
  ReduceScatter(Executor::host(), transport, Sizes(ranks, 3)).run(slices);
  AllGather(Executor::host(), transport, Sizes(ranks, 3)).run(slices);
  EXPECT_EQ(values, expected);
}

TEST(CollectiveRefusal, NamesTheCause) {
  const Executor host = Executor::host();
  EXPECT_THAT(refusal_of([&] { return Broadcast(host, world(), {1}, 99); }),
              HasSubstr("the root is 99"));
  EXPECT_THAT(refusal_of([&] { return AllGather(host, world(), {1}, {-1}); }),
              HasSubstr("an owner is -1"));
  EXPECT_THAT(refusal_of([&] { return ReduceScatter(host, world(), {1}, {0, 0}); }),
              HasSubstr("2 owners for 1 tensors"));
  EXPECT_THAT(refusal_of([&] { AllGather(host, world(), {1}).run({Tensor()}); }),
              HasSubstr("result 0 is missing"));
}

TEST(CollectiveRefusal, ReachesAllRanksIfOneBuildsAnother) {
  if (world()->size() == 1) GTEST_SKIP() << "this needs several ranks";
  const auto build = [] {
    return world()->rank() == 1 ? Broadcast(Executor::host(), world(), {1}).bytes_sent()
                                : AllReduce(Executor::host(), world(), {1}).bytes_sent();
  };
  EXPECT_THAT(refusal_of(build), HasSubstr("rank 0 has all-reduce, rank 1 has broadcast"));
  EXPECT_THAT(refusal_of([] { return Broadcast(Executor::host(), world(), {1}, world()->rank()); }),
              HasSubstr("disagree on the root"));
}

INSTANTIATE_TEST_SUITE_P(On, Collectives, every_backend(), backend_name);

}  // namespace
}  // namespace fusedstep::test
