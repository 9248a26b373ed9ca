#include <cstdlib>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/accept/probes.hpp>
#include <fusedstep/suite/bench/runner.hpp>
#include <fusedstep/suite/job/cpus.hpp>
#include <fusedstep/suite/launch/launcher.hpp>
#include <fusedstep/suite/plans/plan_cases.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;

/// Before MPI starts, so that it takes the network adapter nearest to that socket.
void move_to_own_socket() {
  const std::map<int, std::set<int>> sockets = CpuTopology().sockets_of(allowed_cpus());
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}) {
    const char* const text = std::getenv(name);
    if (text == nullptr) continue;
    const auto place = std::strtoul(text, nullptr, 10) % sockets.size();
    bind_this_thread(std::next(sockets.begin(), static_cast<std::ptrdiff_t>(place))->second);
    return;
  }
}

/// The first half of the ranks is on one host. Sockets take turns, as they may share an adapter.
results::Probed exchange_by_socket(const Ranks& ranks, ProbeOrder order) {
  const int lanes = ranks.size() / 2;
  order.seconds /= lanes;
  Wire wire;
  results::Probed mine;
  for (int lane = 0; lane < lanes; ++lane) {
    ranks.max(0);
    if (ranks.rank() % lanes != lane) continue;
    mine =
        probe_link(wire, (ranks.rank() + lanes) % ranks.size(), lane, order, [] { return false; });
  }
  results::Probed all;
  for (const std::string& text : ranks.gather(results::format_json(to_json(mine))))
    all = worse_of(all, probed_from(results::parse_json(text, "a lane", results::Syntax::strict)));
  return all;
}

/// Over whatever the GPUs use by default, which is NCCL where there is one.
results::Probed reduce_on_gpus(const Ranks& ranks, const ProbeOrder& order) {
  const Job job(ranks, order.job);
  const json::value entry{{"command", "comm"}, {"codec", "exact"}, {"bytes", order.bytes}};
  const Case definition =
      cases_of(job, plan_of({{"cases", json::array(1, entry)}}, "--bytes"), "").at(0);
  const results::CaseResult result =
      run_case(job, definition, {.timing = {.samples = order.samples}});
  if (result.status != results::Status::ok) {
    return {
        result.status == results::Status::wrong ? results::Health::wrong : results::Health::silent,
        "on GPUs: " + result.reason};
  }
  const double rate = static_cast<double>(order.bytes) / std::ranges::min(result.samples);
  return {.figures = {{"gpu_bandwidth", rate}}, .checks = 1};
}

ExitCode serve_pair(bool on_gpus, const ProbeOrder& order) {
  if (!on_gpus) move_to_own_socket();
  Ranks ranks;
  try {
    ranks.require_one_world();
    if (ranks.size() % 2 != 0)
      results::bad_input("the launcher started {} ranks for two hosts", ranks.size());
    if (on_gpus) ranks.connect(order.job.timeout, order.job.always_stage);
    const results::Probed probed =
        (on_gpus ? reduce_on_gpus(ranks, order) : exchange_by_socket(ranks, order));
    if (ranks.is_root()) print_answer(to_json(probed));
    return ExitCode::ok;
  } catch (const std::exception& error) {
    return ranks.abandon(error);
  }
}

ExitCode print_launcher(const std::string& text) {
  try {
    const Launcher launcher(text);
    launcher.require_found();
    for (const std::string& word : launcher.own_words()) results::print(word + '\0');
    return ExitCode::ok;
  } catch (const std::invalid_argument& error) {
    return Ranks(Ranks::Alone{}).abandon(error);
  }
}

}  // namespace

ExitCode serve_probe(const std::string& kind, const std::string& order) {
  if (kind == "launcher") return print_launcher(order);
  const ProbeOrder read =
      order_from(results::parse_json(order, "a probe's order", results::Syntax::strict));
  if (kind == "link" || kind == "gpus") return serve_pair(kind == "gpus", read);
  HostProbed host;  // As it is, it answers a roll call.
  if (kind == "unit") host.units.push_back(probe_unit(read));
  if (kind == "host") {
    catch_stop_signals();  // A wrong result is told even if the other units are still at work.
    const std::optional<HostProbed> found = probe_host(read, allowed_cpus(), stop_was_signalled);
    if (!found) return ExitCode::stopped;
    host = *found;
  }
  print_answer(to_json(host));
  return ExitCode::ok;
}

}  // namespace fusedstep::suite
