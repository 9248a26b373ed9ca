#include <gtest/gtest.h>

#include <fusedstep/results/units.hpp>

namespace fusedstep::results {
namespace {

TEST(Units, ASizeHasPowersOf1024HoweverItIsSpelled) {
  for (const char* text : {"1572864", "1536K", "1.5M", "1.5 mb", " 1.5 MiB ", "1.5Mi", "1572864 B"})
    EXPECT_EQ(try_parse_size(text), 3 << 19) << text;
  for (const char* text :
       {"", "M", "1.5", "-1", "1,5M", "1 000", "4 Mbit", "2Q", "1e30", "1K2", "nan"})
    EXPECT_EQ(try_parse_size(text), std::nullopt) << text;
}

TEST(Units, ACapitalBMeansBytesWhateverTheCaseOfTheRest) {
  for (const char* text : {"150 GB/s", "150 GB/S", "150gB/sec", "150 GBps", "150 GBYTE/S"})
    EXPECT_EQ(parse_explicit_rate(text, "a floor"), 150e9) << text;
  for (const char* text : {"8 Gb/s", "8 gbps", "8 GBIT/S", "8GbE"})
    EXPECT_EQ(parse_explicit_rate(text, "a floor"), 1e9) << text;
  EXPECT_EQ(parse_explicit_rate("2 GiB/s", "a floor"), 0x1p31);
}

TEST(Units, ARateThatMayBeBitsOrBytesIsOnlyForALink) {
  for (const char* text : {"8G", "8 gb/s"}) {
    EXPECT_EQ(parse_rate(text, "--link"), 1e9) << text;
    EXPECT_THROW(parse_explicit_rate(text, "a floor"), std::invalid_argument) << text;
  }
  EXPECT_THROW(parse_rate("8 GBPS", "--link"), std::invalid_argument);
}

}  // namespace
}  // namespace fusedstep::results
