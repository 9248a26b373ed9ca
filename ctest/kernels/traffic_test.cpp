#include <gmock/gmock.h>

#include <fusedstep/ctest/support/arrays.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/kernels/core/traffic.hpp>

namespace fusedstep::test {
namespace {

class TrafficLoop : public OnEveryBackend {};

// A limit that skipped part of its work would be too fast. A NaN that it reads marks each array.
TEST_P(TrafficLoop, TouchesEveryValueAndKeepsTheUpdatedOnes) {
  constexpr int size = 40'003;
  Values read(size, 3.0F);
  read.back() = NAN;
  Arrays arrays(executor());
  const Tensor updated = arrays.add(Values(size, 2.0F));
  const Tensor written = arrays.add(Values(size, 5.0F));
  const detail::Traffic traffic{
      size, arrays.add(read).floats(), {updated.floats()}, written.floats()};
  move_memory(executor(), traffic);

  EXPECT_EQ(traffic.bytes(), 16 * size);
  EXPECT_EQ(std::ranges::count(arrays.read(updated), 2.0F), size - 1);
  EXPECT_EQ(std::ranges::count(arrays.read(written), 0.0F), size - 1);
  EXPECT_TRUE(std::isnan(arrays.read(updated).back()));
  EXPECT_TRUE(arrays.guards_intact());
}

INSTANTIATE_TEST_SUITE_P(On, TrafficLoop, every_backend(), backend_name);

}  // namespace
}  // namespace fusedstep::test
