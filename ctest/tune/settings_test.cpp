#include <random>

#include <gmock/gmock.h>

#include <fusedstep/ctest/comm/world.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/suite/tune/settings_search.hpp>

namespace fusedstep::test {
namespace {

using testing::HasSubstr;
using tune::Setting;

std::vector<tune::Knob> two_knobs() {
  return {{"a", {"0", "1", "2"}}, {"b", {"0", "1", "2", "3"}}};
}

/// Returns how many of 500 seeded searches find a gain, on a simulated machine that drifts and
/// stalls. The setting b=2 saves the fraction `saving` of the time.
int gains_found(double saving) {
  int found = 0;
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    const auto uniform = [&] { return static_cast<double>(random()) / 0x1p32; };
    double level = 1;
    const auto sample = [&](const Setting& setting) {
      level *= 1 + 0.04 * (uniform() - 0.55);
      const double stall = uniform() < 0.03 ? 3 : 1;
      return level * stall * (1 + 0.2 * uniform()) * (setting.at("b") == "2" ? 1 - saving : 1);
    };
    const tune::SettingsSearch search = tune::find_settings(two_knobs(), sample);
    found += search.speedup() > 1 && (saving == 0 || search.best.at("b") == "2") ? 1 : 0;
  }
  return found;
}

TEST(SettingsSearch, TellsAGainFromNoise) {
  EXPECT_LE(gains_found(0), 2);
  EXPECT_GE(gains_found(0.2), 475);
}

TEST(SettingsSearch, DropsAWinnerThatFreshSamplesDoNotBearOut) {
  int samples = 0;
  const auto lucky_at_first = [&](const Setting& setting) {
    ++samples;
    return samples <= 35 && setting.at("a") == "1" ? 0.5 : 1.0;
  };
  const tune::SettingsSearch search = tune::find_settings(two_knobs(), lucky_at_first, {}, world());
  EXPECT_EQ(search.trials.size(), 7);
  EXPECT_EQ(search.confirmation.value().winner.at("a"), "1");
  EXPECT_EQ(search.best, (Setting{{"a", "0"}, {"b", "0"}}));
  EXPECT_EQ(search.speedup(), 1);
}

TEST(SettingsSearch, GoesByTheSlowestRank) {
  const bool is_last = world()->rank() == world()->size() - 1;
  const auto sample = [&](const Setting& setting) {
    if (!is_last) return setting.at("a") == "1" ? 0.1 : 1.0;
    return (setting.at("a") == "2" ? 2.0 : 4.0) * (setting.at("b") == "3" ? 0.5 : 1);
  };
  const tune::SettingsSearch search = tune::find_settings(two_knobs(), sample, {}, world());
  EXPECT_EQ(search.best, (Setting{{"a", "2"}, {"b", "3"}}));
  EXPECT_EQ(search.speedup(), 4);
}

TEST(SettingsSearch, RefusesWhatItCannotJudge) {
  const auto refusal = [](const std::vector<tune::Knob>& knobs, double time, int pairs) {
    return refusal_of([&] {
      tune::find_settings(knobs, [&](const Setting&) { return time; }, {.pairs = pairs}, world());
    });
  };
  EXPECT_THAT(refusal(two_knobs(), 1, 9), HasSubstr("pairs is 9"));
  EXPECT_THAT(refusal(two_knobs(), 0, 10), HasSubstr("took 0 seconds"));
  EXPECT_THAT(refusal({{"a", {}}}, 1, 10), HasSubstr("no values"));
}

}  // namespace
}  // namespace fusedstep::test
