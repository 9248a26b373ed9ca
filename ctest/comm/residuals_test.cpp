#include <sstream>

#include <gmock/gmock.h>

#include <fusedstep/ctest/comm/checked.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

namespace fusedstep::test {
namespace {

using testing::HasSubstr;

class SavedResiduals : public OnEveryBackend {};

std::string written(const Residuals& residuals) {
  std::ostringstream stream;
  write_residuals(stream, residuals);
  return stream.str();
}

Residuals read(const std::string& bytes) {
  std::istringstream stream(bytes);
  return read_residuals(stream);
}

/// Checks that residuals saved on the transport `from` can be loaded on `to`. Both sums take the
/// same two steps. The second is then reset, and loads the residuals of the first. Its next step
/// matches the reference only if they were loaded correctly.
template <class Real>
void check_resuming(const Executor& executor, AllReduceOptions options,
                    const std::shared_ptr<Transport>& from, const std::shared_ptr<Transport>& to) {
  CheckedSum<Real> first(executor, awkward_sizes, options, from);
  options.bucket_bytes = 12'288;
  CheckedSum<Real> second(executor, awkward_sizes, options, to);
  const Residuals fresh = second.real().save_residuals();
  Random random(8);
  for (int step = 0; step < 2; ++step) {
    const auto workers = random_workers<Real>(options.workers, awkward_sizes, random);
    first.run(workers);
    second.run(workers);
  }
  const Residuals own = second.real().save_residuals();
  second.real().load_residuals(fresh);
  EXPECT_EQ(second.real().save_residuals(), fresh);

  std::vector<Residuals> all;
  for (const std::string& bytes :
       detail::gather_text(*from, written(first.real().save_residuals())))
    all.push_back(read(bytes));
  second.real().load_residuals(all);
  EXPECT_EQ(second.real().save_residuals(), own);
  second.run(random_workers<Real>(options.workers, awkward_sizes, random));
}

TEST_P(SavedResiduals, ResumeToTheSameBitsOnOtherRanksAndBuckets) {
  const AllReduceOptions flat{
      .codec = "sign", .workers = 5, .encoding = {.block = 100, .exact_below = 5}};
  const AllReduceOptions grouped{.codec = "int4",
                                 .workers = 5,
                                 .encoding = {.rounding = Rounding::stochastic},
                                 .groups = {4, 1}};
  for (const AllReduceOptions& options : {flat, grouped}) {
    check_resuming<float>(executor(), options, world(), single_process_transport());
    check_resuming<double>(executor(), options, single_process_transport(), world());
  }
}

AllReduce alone(const AllReduceOptions& options) {
  return {Executor::host(), single_process_transport(), {4}, options};
}

Values step(AllReduce& sum) {
  Values values{1, 3, -2, -6};
  sum.run({Tensor(values.data(), 4)});
  return values;
}

TEST(Residuals, CarryOverAndSavingChangesNothing) {
  AllReduce live = alone({.codec = "sign"});
  AllReduce resumed = alone({.codec = "sign"});
  step(live);
  resumed.load_residuals(read(written(live.save_residuals())));
  const auto third = testing::FloatEq(4.0F / 3);
  EXPECT_THAT(step(resumed), testing::ElementsAre(third, third, third, -8));
  EXPECT_THAT(step(live), testing::ElementsAre(third, third, third, -8));
}

TEST(Residuals, ThatDoNotFitAreRefusedAndChangeNothing) {
  AllReduce sum = alone({.codec = "sign"});
  Residuals earlier = sum.save_residuals();
  step(sum);
  const Residuals saved = sum.save_residuals();
  const auto refusal = [&](const std::vector<Residuals>& given) {
    return refusal_of([&] { sum.load_residuals(given); });
  };
  EXPECT_THAT(refusal({alone({.codec = "int8"}).save_residuals()}),
              HasSubstr(R"("the codec: int8", but this has "the codec: sign")"));
  EXPECT_THAT(refusal({saved, earlier}), HasSubstr("after 1 calls, and some after 0"));
  EXPECT_THAT(refusal({saved, saved}), HasSubstr("given twice"));
  earlier.parts.pop_back();
  EXPECT_THAT(refusal({earlier}),
              HasSubstr("the second residual for tensor 0, value 0, is missing"));
  EXPECT_EQ(sum.save_residuals(), saved);
}

TEST(Residuals, ThatAreDamagedAnywhereAreRefused) {
  const std::string bytes = written(alone({.codec = "sign"}).save_residuals());
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    std::string damaged = bytes;
    damaged[i] ^= 4;
    EXPECT_THROW(read(damaged), std::invalid_argument) << i;
    EXPECT_THROW(read(bytes.substr(0, i)), std::invalid_argument) << i;
  }
}

// What users have stored must keep loading, so the bytes of version 1 are fixed.
TEST(Residuals, KeepTheirFormat) {
  AllReduce sum = alone({.codec = "sign"});
  step(sum);
  const std::string bytes = written(sum.save_residuals());
  EXPECT_THAT(bytes, testing::StartsWith("fusedstep-residuals/1\n"));
  std::uint64_t checksum = 0;
  bytes.copy(reinterpret_cast<char*>(&checksum), 8, bytes.size() - 8);
  EXPECT_EQ(checksum, 15966864172121949681U);
}

INSTANTIATE_TEST_SUITE_P(On, SavedResiduals, every_backend_and_openmp(), backend_name);

}  // namespace
}  // namespace fusedstep::test
