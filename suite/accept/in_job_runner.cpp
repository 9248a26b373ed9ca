#include <algorithm>
#include <thread>

#include <fmt/format.h>

#include <fusedstep/suite/accept/deadline.hpp>
#include <fusedstep/suite/accept/probe_runners.hpp>
#include <fusedstep/suite/accept/probes.hpp>
#include <fusedstep/suite/job/cpus.hpp>
#include <fusedstep/suite/job/topology.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::HostPair;
using results::ProbeResult;

/// How long rank 0 waits for answers after a stop signal. A launcher sends SIGKILL about a second
/// after SIGTERM.
constexpr double seconds_after_stop = 0.4;

void sleep_briefly() { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }

json::value parse_message(const PointToPoint::Message& message) {
  return results::parse_json(message.text, "a rank's message", results::Syntax::strict);
}

/// Runs one task of rank 0's, and returns the answer, or null if a stop interrupted it. A task with
/// only a "step" is a ping. With a "request" it probes this host, and with a "peer" too it probes
/// the link to that rank.
json::value run_task(const json::object& task, PointToPoint& channel, const RankLayout& layout,
                     const std::function<bool()>& should_stop) {
  if (!task.contains("request")) return true;
  const ProbeRequest request = request_from_json(task.at("request"));
  if (!task.contains("peer")) {
    const std::optional<HostResult> host = probe_host(request, layout.own_cpus, should_stop);
    return host ? to_json(*host) : json::value();
  }
  const Deadline deadline = Deadline::of_timeout(
      request.job.timeout == 0 ? 0 : request.seconds + 0.8 * request.job.timeout);
  const ProbeResult probe =
      probe_link(channel, task.at("peer").to_number<int>(), task.at("step").to_number<int>(),
                 request, [&] { return deadline.has_passed() || should_stop(); });
  return probe.health == results::Health::silent && should_stop() ? json::value() : to_json(probe);
}

/// Rank 0's side: it sends each rank a task as JSON, and collects the answers.
class RankZeroProbeRunner final : public InJobProbeRunner {
 public:
  RankZeroProbeRunner(const RankLayout& layout, ProbeRequest request, PlantedFaults planted)
      : layout_(layout), request_(std::move(request)), planted_(planted) {}

  std::map<int, HostResult> check(const std::vector<int>& hosts, double seconds) override {
    Tasks tasks;
    for (const int host : hosts) tasks[layout_.socket_ranks[host][0]] = task_for(host, seconds);
    const Answers answers = run_tasks(tasks, seconds);
    std::map<int, HostResult> all;
    for (const auto& [rank, task] : tasks) {
      if (answers.contains(rank)) {
        all[layout_.host_of[rank]] = host_result_from_json(answers.at(rank));
      } else if (!was_stopped()) {
        all[layout_.host_of[rank]].silent_reason = mark_lost(rank);
      }
    }
    return all;
  }

  std::map<HostPair, ProbeResult> exchange(const Round& round, double seconds) override {
    std::size_t sockets = 0;
    for (const HostPair& pair : round) sockets = std::max(sockets, common_sockets(pair));
    seconds /= static_cast<double>(sockets);
    std::map<HostPair, ProbeResult> all;
    for (std::size_t socket = 0; socket < sockets; ++socket) {
      Tasks tasks;
      std::map<int, HostPair> pairs;
      for (const HostPair& pair : round) {
        if (socket >= common_sockets(pair)) continue;
        for (const auto& [host, other] : {pair, HostPair{pair.second, pair.first}}) {
          const int rank = layout_.socket_ranks[host][socket];
          tasks[rank] = task_for(host, seconds);
          tasks[rank]["peer"] = layout_.socket_ranks[other][socket];
          pairs[rank] = pair;
        }
      }
      const Answers answers = run_tasks(tasks, seconds);
      for (const auto& [rank, pair] : pairs) {
        all[pair] = worse_of(all[pair],
                             answers.contains(rank)
                                 ? probe_result_from_json(answers.at(rank))
                                 : ProbeResult{results::Health::silent, "an exchange did not end"});
      }
      if (!was_stopped()) continue;
      std::erase_if(all,
                    [](const auto& link) { return link.second.health != results::Health::wrong; });
      break;
    }
    return all;
  }

  std::map<int, std::string> ping(const std::vector<int>& hosts) override {
    const std::set<int> called(hosts.begin(), hosts.end());
    Tasks tasks;
    for (int rank = 0; rank < std::ssize(layout_.host_of); ++rank) {
      if (called.contains(layout_.host_of[rank])) tasks[rank];
    }
    const bool is_after_stop = was_stopped();
    const Answers answers = run_tasks(tasks, 0);
    if (was_stopped() && !is_after_stop) return ping(hosts);
    std::map<int, std::string> silent;
    for (const auto& [rank, task] : tasks) {
      if (!answers.contains(rank)) silent.emplace(layout_.host_of[rank], mark_lost(rank));
    }
    return silent;
  }

  bool was_stopped() const override { return stop_was_signalled(); }

  bool shut_down(ExitCode code) override {
    if (has_lost_any_) return false;
    for (int rank = 1; rank < std::ssize(layout_.host_of); ++rank)
      channel_.send(rank, results::format_json({{"end", static_cast<int>(code)}}));
    return true;
  }

 private:
  using Tasks = std::map<int, json::object>;
  using Answers = std::map<int, json::value>;

  /// Returns how many sockets both hosts have. Their links are probed socket by socket.
  std::size_t common_sockets(HostPair pair) const {
    return std::min(layout_.socket_ranks[pair.first].size(),
                    layout_.socket_ranks[pair.second].size());
  }

  json::object task_for(int host, double seconds) const {
    return {{"request", to_json(planted_.for_host(request_, host, seconds))}};
  }

  /// Notes that a rank did not answer, and returns the reason for the report.
  std::string mark_lost(int rank) {
    has_lost_any_ = true;
    return was_stopped()
               ? fmt::format("rank {} did not answer as the job was ended", rank)
               : fmt::format("rank {} did not answer within {:g} s", rank, request_.job.timeout);
  }

  /// Sends the tasks, runs rank 0's own, and returns the answers that arrive in time. A rank
  /// without a task gets an empty message, which tells it that rank 0 is alive.
  Answers run_tasks(Tasks tasks, double seconds) {
    const bool is_after_stop = was_stopped();
    const Deadline deadline = Deadline::of_timeout(
        is_after_stop ? seconds_after_stop
                      : planted_.for_host(request_, -1, seconds).answer_timeout());
    ++step_;
    for (auto& [rank, task] : tasks) task["step"] = step_;
    for (int rank = 1; rank < std::ssize(layout_.host_of); ++rank)
      channel_.send(rank,
                    results::format_json(tasks.contains(rank) ? tasks[rank] : json::object()));
    Answers answers;
    const auto note = [&](int rank, const json::value& answer) {
      if (!answer.is_null()) answers[rank] = answer;
    };
    const auto should_stop = [&] {
      channel_.has_message();  // This lets MPI make progress on the sends.
      return was_stopped() && !is_after_stop;
    };
    if (tasks.contains(0)) note(0, run_task(tasks[0], channel_, layout_, should_stop));
    while (answers.size() < tasks.size() && !should_stop()) {
      if (const std::optional<PointToPoint::Message> message = channel_.try_receive()) {
        const json::value reply = parse_message(*message);
        if (reply.at("step") == step_) note(message->from, reply.at("answer"));
      } else if (deadline.has_passed()) {
        break;
      } else {
        sleep_briefly();
      }
    }
    return answers;
  }

  const RankLayout& layout_;
  ProbeRequest request_;
  PlantedFaults planted_;
  PointToPoint channel_;
  int step_ = 0;
  bool has_lost_any_ = false;
};

}  // namespace

RankLayout::RankLayout(const Ranks& ranks) {
  const std::set<int> cpus = allowed_cpus();
  const std::vector<std::string> names = ranks.gather(host_name());
  const std::vector<std::string> masks = ranks.gather(format_cpus(cpus));
  const std::vector<int> sockets =
      detail::gather(*ranks.transport(), host_topology().sockets_of(cpus).begin()->first);
  std::map<std::string, int> places;
  std::set<std::pair<int, int>> taken;
  for (int rank = 0; rank < ranks.size(); ++rank) {
    const auto [place, is_new] = places.emplace(names[rank], hosts.size());
    if (is_new) hosts.push_back(names[rank]);
    socket_ranks.resize(hosts.size());
    host_of.push_back(place->second);
    if (taken.emplace(place->second, sockets[rank]).second)
      socket_ranks[place->second].push_back(rank);
    if (names[rank] == names[ranks.rank()]) own_cpus.merge(parse_cpus(masks[rank]));
  }
}

std::unique_ptr<InJobProbeRunner> make_in_job_runner(const RankLayout& layout, ProbeRequest request,
                                                     PlantedFaults planted) {
  return std::make_unique<RankZeroProbeRunner>(layout, std::move(request), planted);
}

ExitCode serve_probe_requests(const RankLayout& layout, double answer_timeout) {
  PointToPoint channel;
  for (Deadline deadline = Deadline::of_timeout(answer_timeout);;) {
    const std::optional<PointToPoint::Message> message = channel.try_receive();
    if (!message) {
      if (deadline.has_passed())
        throw std::runtime_error(
            fmt::format("rank 0 on {} has stopped answering", layout.hosts[0]));
      sleep_briefly();
      continue;
    }
    const json::object task = parse_message(*message).as_object();
    if (task.contains("end")) return static_cast<ExitCode>(task.at("end").to_number<int>());
    if (task.contains("step")) {
      // A signal that ends the job ends the probes too, which must not count as their failure.
      const json::value answer = run_task(
          task, channel, layout, [&] { return channel.has_message() || stop_was_signalled(); });
      channel.send(0, results::format_json({{"step", task.at("step")}, {"answer", answer}}));
    }
    deadline = Deadline::of_timeout(answer_timeout);
  }
}

}  // namespace fusedstep::suite
