#include <algorithm>
#include <bit>
#include <set>

#include <fusedstep/suite/accept/schedule.hpp>

namespace fusedstep::suite {
namespace {

using results::Health;
using results::HostPair;

HostPair pair_of(int one, int other) { return {std::min(one, other), std::max(one, other)}; }

/// Pairs each host i with host i xor `mask`, and adds the pairs to `met`. Hosts whose partner would
/// be beyond the last host are paired with each other.
Round round_by_mask(int hosts, int mask, std::set<HostPair>& met) {
  Round round;
  std::vector<int> waiting;
  for (int host = 0; host < hosts; ++host) {
    const int partner = host ^ mask;
    if (partner < hosts) {
      if (met.insert(pair_of(host, partner)).second) round.push_back(pair_of(host, partner));
      continue;
    }
    const auto other =
        std::ranges::find_if(waiting, [&](int one) { return !met.contains({one, host}); });
    if (other == waiting.end()) {
      waiting.push_back(host);
    } else {
      met.insert(round.emplace_back(*other, host));
      waiting.erase(other);
    }
  }
  return round;
}

/// Builds one follow-up round.
class FollowUp {
 public:
  FollowUp(const results::FleetMeasurements& measurements,
           const results::FleetAssessment& assessment)
      : measurements_(measurements),
        assessment_(assessment),
        bad_(measurements.hosts.size()),
        busy_(bad_.size()) {
    for (int host = 0; host < std::ssize(busy_); ++host)
      busy_[host] = has_dropped_out(measurements, assessment, host);
    for (const auto& [pair, link] : assessment.links) {
      if (link.overall.health == Health::fine || busy_[pair.first] || busy_[pair.second]) continue;
      ++bad_[pair.first];
      ++bad_[pair.second];
    }
  }

  /// Finds a new, healthy partner for each host that needs one. Every host needs one partner, and a
  /// host with a faulty link needs three, to tell a bad host from a bad link.
  void add_partners() {
    for (int host = 0; host < std::ssize(busy_); ++host) {
      if (busy_[host] || assessment_.hosts[host].partners >= (bad_[host] > 0 ? 3 : 1)) continue;
      std::optional<int> best;
      for (int other = 0; other < std::ssize(busy_); ++other) {
        if (other == host || busy_[other] || measurements_.links.contains(pair_of(host, other)))
          continue;
        if (!best || suspicion_of(other) < suspicion_of(*best)) best = other;
      }
      if (best) take(pair_of(host, *best));
    }
  }

  /// Retries the slow links. If a host is slow with all of its partners, only one of its links is
  /// retried.
  void add_retries(int pass) {
    std::set<int> retried_hosts;
    for (const auto& [pair, link] : assessment_.links) {
      if (link.overall.health != Health::slow) continue;
      if (has_dropped_out(measurements_, assessment_, pair.first) ||
          has_dropped_out(measurements_, assessment_, pair.second))
        continue;
      const int worse = bad_[pair.first] > bad_[pair.second] ? pair.first : pair.second;
      if (bad_[worse] == assessment_.hosts[worse].partners && !retried_hosts.insert(worse).second)
        continue;
      if (measurements_.links.at(pair).history.attempts_in(pass) < max_attempts) take(pair);
    }
  }

  Round round;

 private:
  std::pair<Health, int> suspicion_of(int host) const {
    return {assessment_.hosts[host].overall.health, bad_[host]};
  }

  void take(HostPair pair) {
    if (busy_[pair.first] || busy_[pair.second]) return;
    busy_[pair.first] = busy_[pair.second] = true;
    round.push_back(pair);
  }

  const results::FleetMeasurements& measurements_;
  const results::FleetAssessment& assessment_;
  std::vector<int> bad_;    ///< The number of faulty links of each host.
  std::vector<bool> busy_;  ///< Whether a host is already in the round, or has dropped out.
};

}  // namespace

std::vector<Round> schedule_rounds(int hosts, std::optional<int> rounds) {
  const auto span = static_cast<int>(std::bit_ceil(static_cast<unsigned>(hosts)));
  std::vector<int> masks;
  for (int mask = 1; mask < span; mask *= 2) masks.push_back(mask);
  const auto wanted = rounds.value_or(hosts <= 8 ? span : static_cast<int>(masks.size()));
  for (int mask = span - 1; mask > 0; --mask) {
    if (!std::has_single_bit(static_cast<unsigned>(mask))) masks.push_back(mask);
  }
  std::vector<Round> all;
  std::set<HostPair> met;
  for (const int mask : masks) {
    if (std::ssize(all) >= wanted) break;
    if (Round round = round_by_mask(hosts, mask, met); !round.empty())
      all.push_back(std::move(round));
  }
  return all;
}

bool has_dropped_out(const results::FleetMeasurements& measurements,
                     const results::FleetAssessment& assessment, int host) {
  return !measurements.hosts[host].silent_reason.empty() || assessment.hosts[host].unreachable;
}

Round follow_up_round(const results::FleetMeasurements& measurements,
                      const results::FleetAssessment& assessment, int pass) {
  FollowUp follow_up(measurements, assessment);
  follow_up.add_partners();
  follow_up.add_retries(pass);
  return follow_up.round;
}

}  // namespace fusedstep::suite
