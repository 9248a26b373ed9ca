#include <algorithm>
#include <bit>
#include <set>

#include <fusedstep/suite/accept/schedule.hpp>

namespace fusedstep::suite {
namespace {

using results::Health;
using results::HostPair;

HostPair pair_of(int one, int other) { return {std::min(one, other), std::max(one, other)}; }

/// Each host meets the one whose place differs in the bits of `mask`. Those that have none meet
/// each other.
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

class FollowUp {
 public:
  FollowUp(const results::Ledger& ledger, const results::FleetVerdict& verdict)
      : ledger_(ledger), verdict_(verdict), bad_(ledger.hosts.size()), busy_(bad_.size()) {
    for (int host = 0; host < std::ssize(busy_); ++host)
      busy_[host] = has_dropped_out(ledger, verdict, host);
    for (const auto& [pair, link] : verdict.links) {
      if (link.own.health == Health::fine || busy_[pair.first] || busy_[pair.second]) continue;
      ++bad_[pair.first];
      ++bad_[pair.second];
    }
  }

  /// Three partners tell a bad host from a bad link. One is the least for any host.
  void add_partners() {
    for (int host = 0; host < std::ssize(busy_); ++host) {
      if (busy_[host] || verdict_.hosts[host].partners >= (bad_[host] > 0 ? 3 : 1)) continue;
      std::optional<int> best;
      for (int other = 0; other < std::ssize(busy_); ++other) {
        if (other == host || busy_[other] || ledger_.links.contains(pair_of(host, other))) continue;
        if (!best || doubt_of(other) < doubt_of(*best)) best = other;
      }
      if (best) take(pair_of(host, *best));
    }
  }

  /// Of a host that is slow with all its partners, one link will do.
  void add_retries(int pass) {
    std::set<int> stood_for;
    for (const auto& [pair, link] : verdict_.links) {
      if (link.own.health != Health::slow) continue;
      if (has_dropped_out(ledger_, verdict_, pair.first) ||
          has_dropped_out(ledger_, verdict_, pair.second))
        continue;
      const int worse = bad_[pair.first] > bad_[pair.second] ? pair.first : pair.second;
      if (bad_[worse] == verdict_.hosts[worse].partners && !stood_for.insert(worse).second)
        continue;
      if (ledger_.links.at(pair).record.looks_in(pass) < most_looks) take(pair);
    }
  }

  Round round;

 private:
  std::pair<Health, int> doubt_of(int host) const {
    return {verdict_.hosts[host].whole.health, bad_[host]};
  }

  void take(HostPair pair) {
    if (busy_[pair.first] || busy_[pair.second]) return;
    busy_[pair.first] = busy_[pair.second] = true;
    round.push_back(pair);
  }

  const results::Ledger& ledger_;
  const results::FleetVerdict& verdict_;
  std::vector<int> bad_;
  std::vector<bool> busy_;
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

bool has_dropped_out(const results::Ledger& ledger, const results::FleetVerdict& verdict,
                     int host) {
  return !ledger.hosts[host].silence.empty() || verdict.hosts[host].unreachable;
}

Round follow_up_round(const results::Ledger& ledger, const results::FleetVerdict& verdict,
                      int pass) {
  FollowUp follow_up(ledger, verdict);
  follow_up.add_partners();
  follow_up.add_retries(pass);
  return follow_up.round;
}

}  // namespace fusedstep::suite
