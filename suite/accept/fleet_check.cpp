#include <algorithm>

#include <fmt/core.h>

#include <fusedstep/results/text_format.hpp>
#include <fusedstep/suite/accept/deadline.hpp>
#include <fusedstep/suite/accept/fleet_check.hpp>

namespace fusedstep::suite {

using results::Health;
using results::pluralize;

FleetCheck::FleetCheck(const std::vector<std::string>& hosts, FleetCheckOptions options)
    : options_(std::move(options)),
      schedule_(schedule_rounds(static_cast<int>(hosts.size()), options_.rounds)) {
  for (const std::string& name : hosts) measurements_.hosts.push_back({name});
  assessment_ = assess_fleet(measurements_, options_.criteria);
}

bool FleetCheck::run(ProbeRunner& runner) {
  const Deadline end(options_.duration);
  // There are at most four passes, since SLURM limits the number of steps in a job.
  const auto planned = static_cast<int>(std::clamp(options_.duration / 120, 1.0, 4.0));
  do {
    const int remaining = std::max(planned - measurements_.passes++, 1);
    run_pass(runner, std::max(end.left(), 0.0) / remaining);
  } while (!end.has_passed() && !runner.was_stopped() && !answering_hosts().empty());
  const bool was_cut_short = runner.was_stopped();
  ping(runner, answering_hosts());
  reassess();
  return !was_cut_short;
}

void FleetCheck::run_pass(ProbeRunner& runner, double seconds) {
  const int pass = measurements_.passes;
  const double for_links = schedule_.empty() ? 0 : seconds / 4;
  check_hosts(runner, answering_hosts(), seconds - for_links);
  for (int attempt = 1; attempt < max_attempts; ++attempt) {
    std::vector<int> suspects = answering_hosts();
    std::erase_if(suspects, [&](int host) {
      return std::ranges::none_of(assessment_.hosts[host].units, [](const auto& unit) {
        return unit.second.health == Health::slow;
      });
    });
    check_hosts(runner, suspects, 0);
  }
  if (schedule_.empty()) return;
  for (int number = 0; number < std::ssize(schedule_); ++number)
    exchange(runner, schedule_[number], number, for_links / static_cast<double>(schedule_.size()));
  constexpr int max_follow_ups = 16;
  for (int follow_up = 0; follow_up < max_follow_ups; ++follow_up) {
    Round round = follow_up_round(measurements_, assessment_, pass);
    if (round.empty()) break;
    exchange(runner, std::move(round), std::nullopt, 0);
  }
}

void FleetCheck::check_hosts(ProbeRunner& runner, const std::vector<int>& hosts, double seconds) {
  if (hosts.empty() || runner.was_stopped()) return;
  options_.on_step(fmt::format("checking {}{}", pluralize(hosts.size(), "host"),
                               seconds > 0 ? fmt::format(" for {:.0f} s", seconds) : ""));
  for (const auto& [place, answer] : runner.check(hosts, seconds)) {
    results::HostRecord& host = measurements_.hosts[place];
    host.silent_reason = answer.silent_reason;
    for (const auto& [name, kind, probe, context] : answer.units) {
      results::UnitRecord& unit = host.units[name];
      unit.kind = kind;
      unit.history.add(probe, measurements_.passes);
      if (context.empty()) continue;
      contexts_[{place, name}] = context;
      const boost::json::object& machine = context.at("machine").as_object();
      const auto* hardware = machine.if_contains(kind == "gpu" ? "gpu" : "cpu");
      unit.hardware = hardware != nullptr ? results::plain_text(*hardware) : "emulated";
    }
  }
  reassess();
}

void FleetCheck::exchange(ProbeRunner& runner, Round round, std::optional<int> number,
                          double seconds) {
  std::erase_if(round, [&](results::HostPair pair) {
    return has_dropped_out(measurements_, assessment_, pair.first) ||
           has_dropped_out(measurements_, assessment_, pair.second);
  });
  if (round.empty() || runner.was_stopped()) return;
  options_.on_step(fmt::format(
      "{}: {}", number ? fmt::format("round {} of {}", *number + 1, schedule_.size()) : "follow-up",
      pluralize(round.size(), "pair")));
  ++measurements_.rounds;
  std::vector<int> missed;
  for (const auto& [pair, probe] : runner.exchange(round, seconds)) {
    results::LinkRecord& link = measurements_.links[pair];
    if (number) link.round = number;
    link.history.add(probe, measurements_.passes);
    if (probe.health == Health::silent) missed.insert(missed.end(), {pair.first, pair.second});
  }
  ping(runner, missed);
  reassess();
}

void FleetCheck::ping(ProbeRunner& runner, const std::vector<int>& hosts) {
  if (hosts.empty()) return;
  for (const auto& [host, reason] : runner.ping(hosts))
    measurements_.hosts[host].silent_reason = reason;
}

std::vector<int> FleetCheck::answering_hosts() const {
  std::vector<int> hosts;
  for (int host = 0; host < std::ssize(measurements_.hosts); ++host) {
    if (measurements_.hosts[host].silent_reason.empty()) hosts.push_back(host);
  }
  return hosts;
}

void FleetCheck::reassess() {
  assessment_ = assess_fleet(measurements_, options_.criteria);
  options_.on_update();
}

}  // namespace fusedstep::suite
