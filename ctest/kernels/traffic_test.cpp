#include <bit>

#include <gmock/gmock.h>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/kernels/limits/stores.hpp>

namespace fusedstep::test {
namespace {

class Limits : public OnEveryBackend {};

using Use = detail::Stream::Use;

// A limit that skipped part of its work would be too fast. The mark shows each word that it moves.
TEST_P(Limits, WriteEveryWordAndKeepTheUpdatedOnes) {
  constexpr int size = 40'006;
  Arrays arrays(executor());
  const Tensor updated = arrays.add(Values(size, 2.0F));
  const Tensor written = arrays.add(Values(size, 5.0F));
  const Tensor streamed = arrays.add(Values(size, 5.0F));
  std::vector<detail::Traffic> passes;
  for (const auto& [first, count] : {std::pair{0, 1}, {1, 20'000}, {20'001, 0}, {20'001, 20'005}}) {
    passes.push_back({{{updated.floats() + first, count}, Use::update},
                      {{written.floats() + first, DataType::bf16, 2 * count}, Use::overwrite}});
  }
  passes.push_back({{streamed, Use::overwrite_non_temporal}});
  detail::TrafficLoop loop(executor(), passes);
  EXPECT_EQ(loop.bytes(), 16 * size);

  loop.run();
  EXPECT_THAT(arrays.read(updated), testing::Each(2.0F));
  loop.run(std::bit_cast<std::uint32_t>(-0.0F));
  EXPECT_THAT(arrays.read(updated), testing::Each(-2.0F));
  EXPECT_TRUE(same_bits(arrays.read(written),
                        Values(size, -std::bit_cast<float>(detail::TrafficArgs::filler))));
  EXPECT_TRUE(same_bits(arrays.read(streamed),
                        Values(size, -std::bit_cast<float>(detail::TrafficArgs::filler))));
  EXPECT_TRUE(arrays.guards_intact());
}

TEST_P(Limits, ReadEveryWord) {
  constexpr int size = 40'003;
  for (const int place : {-1, 0, 20'095, 20'096, size - 1}) {
    Values values(size, 3.0F);
    if (place >= 0) values[place] = -3;
    Arrays arrays(executor());
    const std::vector<detail::Traffic> passes(1, {{arrays.add(values), Use::read}});
    detail::TrafficLoop loop(executor(), passes);
    loop.run(std::bit_cast<std::uint32_t>(-0.0F));
    EXPECT_EQ(loop.saw_mark(), place >= 0) << place;
  }
}

TEST(Limit, LeavesItsUsualStoreOnlyForAClearGainOnTheSlowestRank) {
  const auto streams = [](const std::vector<detail::StoreTimes>& by_rank) {
    return detail::limit_streams(by_rank);
  };
  constexpr std::int64_t middle = 16 << 20;
  constexpr std::int64_t large = 64 << 20;
  EXPECT_FALSE(streams({{0, 0, 0}}));
  EXPECT_FALSE(streams({{1, 0.97, middle}}));
  EXPECT_TRUE(streams({{1, 0.9, middle}}));
  EXPECT_TRUE(streams({{0.97, 1, large}}));
  EXPECT_FALSE(streams({{0.9, 1, large}}));
  EXPECT_TRUE(streams({{0.5, 1, middle}, {2, 1, middle}, {0, 0, 0}}));
}

TEST(Limit, DoesNotTimeTheStoresOfArraysThatStayInTheCaches) {
  Values values(1000, 5);
  const std::vector<detail::Traffic> passes(1,
                                            {{{values.data(), 1000}, Use::overwrite_non_temporal}});
  EXPECT_EQ(detail::time_stores(Executor::host(), passes).streaming, 0);
  EXPECT_THAT(values, testing::Each(5));
  EXPECT_EQ(detail::with_ordinary_stores(passes)[0][0].use, Use::overwrite);
}

INSTANTIATE_TEST_SUITE_P(On, Limits, every_backend_and_openmp(), backend_name);

}  // namespace
}  // namespace fusedstep::test
