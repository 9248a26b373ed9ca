#include <gmock/gmock.h>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/kernels/core/traffic.hpp>

namespace fusedstep::test {
namespace {

class Limits : public OnEveryBackend {};

// A limit that skipped part of its work would be too fast. A NaN that it reads marks each array.
TEST_P(Limits, TouchEveryValueAndKeepTheUpdatedOnes) {
  constexpr int size = 40'003;
  Values read(size, 3.0F);
  read.back() = NAN;
  Arrays arrays(executor());
  const Tensor updated = arrays.add(Values(size, 2.0F));
  const Tensor written = arrays.add(Values(size, 5.0F));
  const float* input = arrays.add(read).floats();
  std::vector<detail::Traffic> passes{{size, input}};
  for (const auto& [first, count] : {std::pair{0, 1}, {1, 20'000}, {20'001, 0}, {20'001, 20'002}}) {
    passes.push_back({count, input + first, {updated.floats() + first}, written.floats() + first});
  }
  detail::TrafficLoop loop(executor(), passes);
  loop.run();

  EXPECT_EQ(loop.bytes(), 20 * size);
  EXPECT_EQ(std::ranges::count(arrays.read(updated), 2.0F), size - 1);
  EXPECT_EQ(std::ranges::count(arrays.read(written), 0.0F), size - 1);
  EXPECT_TRUE(std::isnan(arrays.read(updated).back()));
  EXPECT_TRUE(arrays.guards_intact());
}

INSTANTIATE_TEST_SUITE_P(On, Limits, every_backend(), backend_name);

}  // namespace
}  // namespace fusedstep::test
