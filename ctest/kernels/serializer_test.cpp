#include <map>
#include <set>
#include <vector>

#include <gmock/gmock.h>

#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/kernels/core/serializer.hpp>

namespace fusedstep::test {
namespace {

TEST(Serializer, ReadsBackNestedValuesAndRefusesAnyCut) {
  using Nested = std::tuple<int, bool, double, std::map<std::string, std::vector<float>>,
                            std::set<std::pair<std::string, std::int64_t>>>;
  const Nested value{-7, true, 0.1, {{"", {}}, {std::string("a\0b", 3), {1, 2}}}, {{"x", -1}}};
  const std::string message = detail::serialize(value);
  EXPECT_TRUE(detail::deserialize<Nested>(message) == value);
  for (std::size_t length = 0; length < message.size(); ++length) {
    EXPECT_THAT(refusal_of([&] { detail::deserialize<Nested>(message.substr(0, length)); }),
                testing::HasSubstr("cut short"));
  }
}

}  // namespace
}  // namespace fusedstep::test
