#include <algorithm>

#include <fmt/core.h>

#include <fusedstep/results/words.hpp>
#include <fusedstep/suite/accept/deadline.hpp>
#include <fusedstep/suite/accept/examination.hpp>

namespace fusedstep::suite {

using results::counted;
using results::Health;

Examination::Examination(const std::vector<std::string>& hosts, ExaminationOptions options)
    : options_(std::move(options)),
      schedule_(schedule_rounds(static_cast<int>(hosts.size()), options_.rounds)) {
  for (const std::string& name : hosts) ledger_.hosts.push_back({name});
  verdict_ = judge_fleet(ledger_, options_.standards);
}

bool Examination::run(Prober& prober) {
  const Deadline end(options_.duration);
  // Few and long, since SLURM limits the steps of a job.
  const auto planned = static_cast<int>(std::clamp(options_.duration / 120, 1.0, 4.0));
  do {
    const int remaining = std::max(planned - ledger_.passes++, 1);
    run_pass(prober, std::max(end.left(), 0.0) / remaining);
  } while (!end.has_passed() && !prober.was_stopped() && !answering_hosts().empty());
  const bool was_cut_short = prober.was_stopped();
  call_roll(prober, answering_hosts());
  judge();
  return !was_cut_short;
}

void Examination::run_pass(Prober& prober, double seconds) {
  const int pass = ledger_.passes;
  const double for_links = schedule_.empty() ? 0 : seconds / 4;
  check_hosts(prober, answering_hosts(), seconds - for_links);
  for (int look = 1; look < most_looks; ++look) {
    std::vector<int> suspects = answering_hosts();
    std::erase_if(suspects, [&](int host) {
      return std::ranges::none_of(verdict_.hosts[host].units, [](const auto& unit) {
        return unit.second.health == Health::slow;
      });
    });
    check_hosts(prober, suspects, 0);
  }
  if (schedule_.empty()) return;
  for (int number = 0; number < std::ssize(schedule_); ++number)
    exchange(prober, schedule_[number], number, for_links / static_cast<double>(schedule_.size()));
  constexpr int most_follow_ups = 16;
  for (int follow_up = 0; follow_up < most_follow_ups; ++follow_up) {
    Round round = follow_up_round(ledger_, verdict_, pass);
    if (round.empty()) break;
    exchange(prober, std::move(round), std::nullopt, 0);
  }
}

void Examination::check_hosts(Prober& prober, const std::vector<int>& hosts, double seconds) {
  if (hosts.empty() || prober.was_stopped()) return;
  options_.announce(fmt::format("checking {}{}", counted(hosts.size(), "host"),
                                seconds > 0 ? fmt::format(" for {:.0f} s", seconds) : ""));
  for (const auto& [place, answer] : prober.check(hosts, seconds)) {
    results::HostRecord& host = ledger_.hosts[place];
    host.silence = answer.silence;
    for (const auto& [name, kind, probed, context] : answer.units) {
      results::UnitRecord& unit = host.units[name];
      unit.kind = kind;
      unit.record.add(probed, ledger_.passes);
      if (context.empty()) continue;
      contexts_[{place, name}] = context;
      const boost::json::object& machine = context.at("machine").as_object();
      const auto* hardware = machine.if_contains(kind == "gpu" ? "gpu" : "cpu");
      unit.hardware = hardware != nullptr ? results::plain_text(*hardware) : "emulated";
    }
  }
  judge();
}

void Examination::exchange(Prober& prober, Round round, std::optional<int> number, double seconds) {
  std::erase_if(round, [&](results::HostPair pair) {
    return has_dropped_out(ledger_, verdict_, pair.first) ||
           has_dropped_out(ledger_, verdict_, pair.second);
  });
  if (round.empty() || prober.was_stopped()) return;
  options_.announce(fmt::format(
      "{}: {}", number ? fmt::format("round {} of {}", *number + 1, schedule_.size()) : "follow-up",
      counted(round.size(), "pair")));
  ++ledger_.rounds;
  std::vector<int> missed;
  for (const auto& [pair, probed] : prober.exchange(round, seconds)) {
    results::LinkRecord& link = ledger_.links[pair];
    if (number) link.round = number;
    link.record.add(probed, ledger_.passes);
    if (probed.health == Health::silent) missed.insert(missed.end(), {pair.first, pair.second});
  }
  call_roll(prober, missed);
  judge();
}

void Examination::call_roll(Prober& prober, const std::vector<int>& hosts) {
  if (hosts.empty()) return;
  for (const auto& [host, reason] : prober.call_roll(hosts)) ledger_.hosts[host].silence = reason;
}

std::vector<int> Examination::answering_hosts() const {
  std::vector<int> hosts;
  for (int host = 0; host < std::ssize(ledger_.hosts); ++host) {
    if (ledger_.hosts[host].silence.empty()) hosts.push_back(host);
  }
  return hosts;
}

void Examination::judge() {
  verdict_ = judge_fleet(ledger_, options_.standards);
  options_.keep();
}

}  // namespace fusedstep::suite
