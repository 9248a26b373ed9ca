// The schedule and the verdicts of `accept`, on fleets that are simulated.
#include <random>
#include <set>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fusedstep/results/fleet/fleet_report.hpp>
#include <fusedstep/suite/accept/fleet_check.hpp>

namespace fusedstep::suite {
namespace {

using results::Health;
using results::HostPair;

class SimulatedFleet final : public ProbeRunner {
 public:
  std::map<int, HostResult> check(const std::vector<int>& hosts, double /*seconds*/) override {
    std::map<int, HostResult> all;
    for (const int host : hosts) {
      if (is_dead(host)) {
        all[host].silent_reason = "dead";
        continue;
      }
      for (int socket = 0; socket < (lacks_socket.contains(host) ? 1 : 2); ++socket) {
        const double rate = noisy(socket == 1 && slow_memory.contains(host) ? 50e9 : 100e9);
        all[host].units.push_back({fmt::format("socket{}", socket),
                                   "socket",
                                   {miscomputes.contains(host) ? Health::wrong : Health::fine,
                                    "bits",
                                    {{"time", 1}, {"memory_bandwidth", rate}}}});
      }
    }
    return all;
  }

  std::map<HostPair, results::ProbeResult> exchange(const Round& round,
                                                    double /*seconds*/) override {
    ++rounds_;
    // The links between switches are oversubscribed, so a round that uses many of them is slower.
    const auto crosses = [](HostPair pair) { return pair.first / 32 != pair.second / 32; };
    const bool crowds_uplinks = std::ranges::count_if(round, crosses) > 16;
    std::map<HostPair, results::ProbeResult> all;
    for (const HostPair& pair : round) {
      const auto touches = [&](const std::set<int>& hosts) {
        return hosts.contains(pair.first) || hosts.contains(pair.second);
      };
      const double usual = crowds_uplinks && crosses(pair) ? 6e9 : 12e9;
      const bool is_slow = touches(slow_cable) || slow_links.contains(pair);
      all[pair].metrics = {{"time", 1}, {"bandwidth", noisy(is_slow ? 2e9 : usual)}};
      if (touches(corrupts)) all[pair] = {Health::wrong, "words"};
      if (is_dead(pair.first) || is_dead(pair.second) || touches(unplugged) ||
          fails_once.erase(pair) > 0)
        all[pair] = {Health::silent, "lost"};
    }
    return all;
  }

  std::map<int, std::string> ping(const std::vector<int>& hosts) override {
    std::map<int, std::string> silent;
    for (const int host : hosts) {
      if (is_dead(host)) silent[host] = "dead";
    }
    return silent;
  }

  bool was_stopped() const override { return false; }

  /// Checks a fleet of this many hosts, and returns the member `fleet` of its report.
  boost::json::object run_check(int hosts, const results::AcceptanceCriteria& criteria = {},
                                std::optional<int> rounds = {}) {
    std::vector<std::string> names;
    names.reserve(hosts);
    for (int host = 0; host < hosts; ++host) names.push_back(fmt::format("n{:04}", host));
    FleetCheck fleet_check(names, {criteria, rounds});
    EXPECT_TRUE(fleet_check.run(*this));
    results::Report report;
    fill_fleet_report(fleet_check.measurements(), fleet_check.assessment(), report);
    return report.fleet;
  }

  std::set<int> miscomputes, slow_memory, lacks_socket, corrupts, slow_cable, unplugged;
  std::set<HostPair> slow_links, fails_once;
  std::map<int, int> dies_after_round;

 private:
  bool is_dead(int host) const {
    return dies_after_round.contains(host) && rounds_ >= dies_after_round.at(host);
  }
  /// Returns the rate reduced by up to 10%, and in one probe of 100 also halved.
  double noisy(double rate) {
    return rate * (1 - static_cast<double>(random_() % 100) / 1000) *
           (random_() % 100 == 0 ? 0.5 : 1);
  }

  std::mt19937 random_{7};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  int rounds_ = 0;
};

std::string lists_of(const boost::json::object& fleet) {
  std::string links;
  for (const auto& link : fleet.at("links").as_array())
    links +=
        fmt::format("{}-{}", results::plain_text(link.at("a")), results::plain_text(link.at("b")));
  return fmt::format("{}|{}|{}|{}", results::plain_text(fleet.at("wrong")),
                     results::plain_text(fleet.at("slow")), results::plain_text(fleet.at("silent")),
                     links);
}

/// Fails if a host is in two pairs of a round, or a pair meets twice.
std::set<HostPair> pairs_of(const std::vector<Round>& rounds) {
  std::set<HostPair> met;
  for (const Round& round : rounds) {
    std::set<int> busy;
    for (const HostPair& pair : round)
      EXPECT_TRUE(busy.insert(pair.first).second && busy.insert(pair.second).second &&
                  met.insert(pair).second);
  }
  return met;
}

TEST(Schedule, AThousandHostsHaveTenFullRounds) {
  const std::vector<Round> rounds = schedule_rounds(1024, std::nullopt);
  EXPECT_EQ(rounds.size(), 10);
  EXPECT_EQ(pairs_of(rounds).size(), 10 * 512);
  EXPECT_EQ(pairs_of(schedule_rounds(1024, INT32_MAX)).size(), 1024 * 1023 / 2);
}

TEST(Schedule, EveryPairMeetsOfAnyNumberOfHosts) {
  for (int hosts = 1; hosts <= 40; ++hosts) {
    const auto rounds = hosts <= 8 ? std::nullopt : std::optional(INT32_MAX);
    EXPECT_EQ(pairs_of(schedule_rounds(hosts, rounds)).size(), hosts * (hosts - 1) / 2);
  }
}

TEST(FleetCheck, NobodyIsNamedInAHealthyFleet) {
  for (const int hosts : {1, 2, 3, 5, 33, 64, 65, 1000, 1024}) {
    const boost::json::object found = SimulatedFleet().run_check(hosts);
    EXPECT_EQ(lists_of(found), "|||") << hosts;
    EXPECT_EQ(found.at("unchecked"), "") << hosts;
  }
}

TEST(FleetCheck, EachKindOfFaultIsSingledOutAmongAThousand) {
  SimulatedFleet fleet;
  fleet.miscomputes = {17};
  fleet.corrupts = {400};
  fleet.slow_memory = {100, 101};
  fleet.slow_cable = {102, 103, 1023};
  fleet.lacks_socket = {5};
  fleet.unplugged = {600};
  fleet.dies_after_round = {{0, 0}, {777, 4}, {778, 10}};
  fleet.slow_links = {{200, 204}};
  const boost::json::object found = fleet.run_check(1024);
  EXPECT_EQ(lists_of(found),
            "n[0017,0400]|n[0100-0103,1023]|n[0000,0005,0600,0777-0778]|n0200-n0204");
  EXPECT_LE(found.at("rounds").as_int64(), 16);
}

TEST(FleetCheck, OneBadCableIsFoundWhereverItIs) {
  for (const int hosts : {3, 4, 5, 9, 17, 33}) {
    for (int bad = 0; bad < hosts; ++bad) {
      SimulatedFleet fleet;
      fleet.slow_cable = {bad};
      EXPECT_EQ(lists_of(fleet.run_check(hosts)), fmt::format("|n{:04}||", bad)) << hosts;
    }
  }
}

TEST(FleetCheck, TheDefaultToleranceIsAQuarter) {
  results::FleetMeasurements measurements;
  for (const double rate : {100e9, 100e9, 100e9, 76e9, 74e9}) {
    results::UnitRecord& unit = measurements.hosts.emplace_back().units["socket0"];
    unit.kind = "socket";
    unit.history.add({Health::fine, "", {{"time", 1}, {"memory_bandwidth", rate}}}, 1);
  }
  const results::FleetAssessment assessment = assess_fleet(measurements, {});
  EXPECT_EQ(assessment.hosts[3].overall.health, Health::fine);
  EXPECT_EQ(assessment.hosts[4].overall.health, Health::slow);
}

TEST(FleetCheck, AFloorCatchesAFleetThatIsSlowAsAWhole) {
  EXPECT_EQ(lists_of(SimulatedFleet().run_check(64, {.floors = {{"link", {{"bandwidth", 20e9}}}}})),
            "|n[0000-0063]||");
}

TEST(FleetCheck, AFloorThatWasNotMeasuredLeavesItsHostsUnchecked) {
  const auto unchecked = [](const char* part, const char* metric) {
    return SimulatedFleet().run_check(3, {.floors = {{part, {{metric, 1}}}}}).at("unchecked");
  };
  EXPECT_EQ(unchecked("socket", "memory_bandwidth"), "");
  EXPECT_EQ(unchecked("link", "bandwidth"), "");
  EXPECT_EQ(unchecked("socket", "int8_bandwidth"), "n[0000-0002]");
  EXPECT_EQ(unchecked("gpu", "memory_bandwidth"), "n[0000-0002]");
  EXPECT_EQ(unchecked("link", "gpu_bandwidth"), "n[0000-0002]");
}

// A build without MPI has no rounds.
TEST(FleetCheck, LinksThatWereNotTriedDoNotPassUnlessTheyWereLeftOut) {
  EXPECT_EQ(SimulatedFleet().run_check(2, {}, 0).at("unchecked"), "n[0000-0001]");
  EXPECT_EQ(SimulatedFleet().run_check(2, {.needs_links = false}, 0).at("unchecked"), "");
}

TEST(FleetCheck, ALinkThatFailedOnceIsNamed) {
  SimulatedFleet fleet;
  fleet.fails_once = {{1, 3}};
  EXPECT_EQ(lists_of(fleet.run_check(5)), "|||n0001-n0003");
}

}  // namespace
}  // namespace fusedstep::suite
