#include <algorithm>
#include <iterator>
#include <sstream>
#include <thread>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/suite/accept/deadline.hpp>
#include <fusedstep/suite/accept/probers.hpp>
#include <fusedstep/suite/accept/probes.hpp>
#include <fusedstep/suite/job/cpus.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::HostPair;
using results::Probed;

/// A launcher that ends a job leaves about a second between its two signals.
constexpr double seconds_for_last_call = 0.4;

void doze() { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }

json::value read_letter(const Wire::Letter& letter) {
  return results::parse_json(letter.text, "a rank's message", results::Syntax::strict);
}

/// A task has a `step`, and for work an `order`, and for an exchange a `peer`. Returns null if it
/// was cut short.
json::value perform(const json::object& task, Wire& wire, const Roster& roster,
                    const std::function<bool()>& give_up) {
  if (!task.contains("order")) return true;
  const ProbeOrder order = order_from(task.at("order"));
  if (!task.contains("peer")) {
    const std::optional<HostProbed> host = probe_host(order, roster.own_cpus, give_up);
    return host ? to_json(*host) : json::value();
  }
  const Deadline deadline =
      Deadline::of_timeout(order.job.timeout == 0 ? 0 : order.seconds + 0.8 * order.job.timeout);
  const Probed probed =
      probe_link(wire, task.at("peer").to_number<int>(), task.at("step").to_number<int>(), order,
                 [&] { return deadline.has_passed() || give_up(); });
  return probed.health == results::Health::silent && give_up() ? json::value() : to_json(probed);
}

class RankZero final : public JobProber {
 public:
  RankZero(const Roster& roster, ProbeOrder order, Planted planted)
      : roster_(roster), order_(std::move(order)), planted_(planted) {}

  std::map<int, HostProbed> check(const std::vector<int>& hosts, double seconds) override {
    Tasks tasks;
    for (const int host : hosts) tasks[roster_.lanes[host][0]] = work_for(host, seconds);
    const Answers answers = ask(tasks, seconds);
    std::map<int, HostProbed> all;
    for (const auto& [rank, task] : tasks) {
      if (answers.contains(rank)) {
        all[roster_.host_of[rank]] = host_from(answers.at(rank));
      } else if (!was_stopped()) {
        all[roster_.host_of[rank]].silence = lose(rank);
      }
    }
    return all;
  }

  std::map<HostPair, Probed> exchange(const Round& round, double seconds) override {
    std::size_t lanes = 0;
    for (const HostPair& pair : round) lanes = std::max(lanes, lanes_of(pair));
    seconds /= static_cast<double>(lanes);
    std::map<HostPair, Probed> all;
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      Tasks tasks;
      std::map<int, HostPair> pairs;
      for (const HostPair& pair : round) {
        if (lane >= lanes_of(pair)) continue;
        for (const auto& [host, other] : {pair, HostPair{pair.second, pair.first}}) {
          const int rank = roster_.lanes[host][lane];
          tasks[rank] = work_for(host, seconds);
          tasks[rank]["peer"] = roster_.lanes[other][lane];
          pairs[rank] = pair;
        }
      }
      const Answers answers = ask(tasks, seconds);
      for (const auto& [rank, pair] : pairs) {
        all[pair] = worse_of(all[pair], answers.contains(rank) ? probed_from(answers.at(rank))
                                                               : Probed{results::Health::silent,
                                                                        "an exchange did not end"});
      }
      if (!was_stopped()) continue;
      std::erase_if(all,
                    [](const auto& link) { return link.second.health != results::Health::wrong; });
      break;
    }
    return all;
  }

  std::map<int, std::string> call_roll(const std::vector<int>& hosts) override {
    const std::set<int> called(hosts.begin(), hosts.end());
    Tasks tasks;
    for (int rank = 0; rank < std::ssize(roster_.host_of); ++rank) {
      if (called.contains(roster_.host_of[rank])) tasks[rank];
    }
    const bool is_last_call = was_stopped();
    const Answers answers = ask(tasks, 0);
    if (was_stopped() && !is_last_call) return call_roll(hosts);
    std::map<int, std::string> silent;
    for (const auto& [rank, task] : tasks) {
      if (!answers.contains(rank)) silent.emplace(roster_.host_of[rank], lose(rank));
    }
    return silent;
  }

  bool was_stopped() const override { return stop_was_signalled(); }

  bool dismiss(ExitCode code) override {
    if (has_lost_any_) return false;
    for (int rank = 1; rank < std::ssize(roster_.host_of); ++rank)
      wire_.post(rank, results::format_json({{"end", static_cast<int>(code)}}));
    return true;
  }

 private:
  using Tasks = std::map<int, json::object>;
  using Answers = std::map<int, json::value>;

  std::size_t lanes_of(HostPair pair) const {
    return std::min(roster_.lanes[pair.first].size(), roster_.lanes[pair.second].size());
  }

  json::object work_for(int host, double seconds) const {
    return {{"order", to_json(planted_.for_host(order_, host, seconds))}};
  }

  std::string lose(int rank) {
    has_lost_any_ = true;
    return was_stopped()
               ? fmt::format("rank {} did not answer as the job was ended", rank)
               : fmt::format("rank {} did not answer within {:g} s", rank, order_.job.timeout);
  }

  /// Every rank hears of every step, if only to know that rank 0 is still there.
  Answers ask(Tasks tasks, double seconds) {
    const bool is_last_call = was_stopped();
    const Deadline deadline = Deadline::of_timeout(
        is_last_call ? seconds_for_last_call : planted_.for_host(order_, -1, seconds).patience());
    ++step_;
    for (auto& [rank, task] : tasks) task["step"] = step_;
    for (int rank = 1; rank < std::ssize(roster_.host_of); ++rank)
      wire_.post(rank, results::format_json(tasks.contains(rank) ? tasks[rank] : json::object()));
    Answers answers;
    const auto note = [&](int rank, const json::value& answer) {
      if (!answer.is_null()) answers[rank] = answer;
    };
    const auto give_up = [&] {
      wire_.has_mail();  // It moves the orders on.
      return was_stopped() && !is_last_call;
    };
    if (tasks.contains(0)) note(0, perform(tasks[0], wire_, roster_, give_up));
    while (answers.size() < tasks.size() && !give_up()) {
      if (const std::optional<Wire::Letter> letter = wire_.take()) {
        const json::value reply = read_letter(*letter);
        if (reply.at("step") == step_) note(letter->from, reply.at("answer"));
      } else if (deadline.has_passed()) {
        break;
      } else {
        doze();
      }
    }
    return answers;
  }

  const Roster& roster_;
  ProbeOrder order_;
  Planted planted_;
  Wire wire_;
  int step_ = 0;
  bool has_lost_any_ = false;
};

}  // namespace

Roster::Roster(const Ranks& ranks) {
  const std::set<int> cpus = allowed_cpus();
  const std::vector<std::string> names = ranks.gather(host_name());
  const std::vector<std::string> masks = ranks.gather(fmt::to_string(fmt::join(cpus, " ")));
  const std::vector<int> sockets =
      detail::gather(*ranks.transport(), CpuTopology().sockets_of(cpus).begin()->first);
  std::map<std::string, int> places;
  std::set<std::pair<int, int>> taken;
  for (int rank = 0; rank < ranks.size(); ++rank) {
    const auto [place, is_new] = places.emplace(names[rank], hosts.size());
    if (is_new) hosts.push_back(names[rank]);
    lanes.resize(hosts.size());
    host_of.push_back(place->second);
    if (taken.emplace(place->second, sockets[rank]).second) lanes[place->second].push_back(rank);
    std::istringstream mask(masks[rank]);
    if (names[rank] == names[ranks.rank()]) own_cpus.insert(std::istream_iterator<int>(mask), {});
  }
}

std::unique_ptr<JobProber> job_prober(const Roster& roster, ProbeOrder order, Planted planted) {
  return std::make_unique<RankZero>(roster, std::move(order), planted);
}

ExitCode obey(const Roster& roster, double patience) {
  Wire wire;
  for (Deadline deadline = Deadline::of_timeout(patience);;) {
    const std::optional<Wire::Letter> letter = wire.take();
    if (!letter) {
      if (deadline.has_passed())
        throw std::runtime_error(
            fmt::format("rank 0 on {} has stopped answering", roster.hosts[0]));
      doze();
      continue;
    }
    const json::object task = read_letter(*letter).as_object();
    if (task.contains("end")) return static_cast<ExitCode>(task.at("end").to_number<int>());
    if (task.contains("step")) {
      // A signal that ends the job ends the probes too, which then have not failed by themselves.
      const json::value answer =
          perform(task, wire, roster, [&] { return wire.has_mail() || stop_was_signalled(); });
      wire.post(0, results::format_json({{"step", task.at("step")}, {"answer", answer}}));
    }
    deadline = Deadline::of_timeout(patience);
  }
}

}  // namespace fusedstep::suite
