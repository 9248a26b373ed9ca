#include <cstdlib>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/accept/probes.hpp>
#include <fusedstep/suite/cases/comm_case.hpp>
#include <fusedstep/suite/cases/runner.hpp>
#include <fusedstep/suite/job/cpus.hpp>
#include <fusedstep/suite/job/topology.hpp>
#include <fusedstep/suite/launch/launcher.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;

/// Binds this rank to the socket of its local rank. This must happen before MPI starts, so that MPI
/// picks the network adapter nearest to that socket.
void move_to_own_socket() {
  const std::map<int, std::set<int>> sockets = host_topology().sockets_of(allowed_cpus());
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}) {
    const char* const text = std::getenv(name);
    if (text == nullptr) continue;
    const auto place = std::strtoul(text, nullptr, 10) % sockets.size();
    bind_this_thread(std::next(sockets.begin(), static_cast<std::ptrdiff_t>(place))->second);
    return;
  }
}

/// Probes a link from each socket. The first half of the ranks is on one host, and the second half
/// on the other. The sockets take turns, since they may use the same adapter.
results::ProbeResult exchange_by_socket(const Ranks& ranks, ProbeRequest request) {
  const int socket_count = ranks.size() / 2;
  request.seconds /= socket_count;
  PointToPoint channel;
  results::ProbeResult mine;
  for (int socket = 0; socket < socket_count; ++socket) {
    ranks.max(0);  // This serves as a barrier.
    if (ranks.rank() % socket_count != socket) continue;
    mine = probe_link(channel, (ranks.rank() + socket_count) % ranks.size(), socket, request,
                      [] { return false; });
  }
  results::ProbeResult all;
  for (const std::string& text : ranks.gather(results::format_json(to_json(mine))))
    all = worse_of(all, probe_result_from_json(results::parse_json(text, "a socket's answer",
                                                                   results::Syntax::strict)));
  return all;
}

/// Checks and times an exact all-reduce between the GPUs of two hosts, over their default
/// transport, which is NCCL if the build has it.
results::ProbeResult reduce_on_gpus(const Ranks& ranks, const ProbeRequest& request) {
  JobOptions options = request.job;
  if (options.device == "auto") options.device = "gpu";  // CPUs must not pass for GPUs.
  const Job job(ranks, options);
  const Case definition = define_from_options(
      find_kind("comm"), CommOptions{.bytes = request.bytes, .exchange = {.codec = "exact"}},
      facts_of(job));
  const results::CaseResult result =
      run_case(job, definition, {.timing = {.samples = request.samples}});
  if (result.status != results::Status::ok) {
    return {
        result.status == results::Status::wrong ? results::Health::wrong : results::Health::silent,
        "on GPUs: " + result.reason};
  }
  const double rate = static_cast<double>(request.bytes) / std::ranges::min(result.samples);
  return {.metrics = {{"gpu_bandwidth", rate}}, .checks = 1};
}

ExitCode serve_pair(bool on_gpus, const ProbeRequest& request) {
  if (!on_gpus) move_to_own_socket();
  Ranks ranks;
  try {
    ranks.require_one_world();
    if (ranks.size() % 2 != 0)
      results::bad_input("the launcher started {} ranks for two hosts", ranks.size());
    if (on_gpus) ranks.connect(request.job.timeout, request.job.always_stage);
    const results::ProbeResult probe =
        (on_gpus ? reduce_on_gpus(ranks, request) : exchange_by_socket(ranks, request));
    if (ranks.is_root()) print_answer(to_json(probe));
    return ExitCode::ok;
  } catch (const std::exception& error) {
    return ranks.report_and_abort(error);
  }
}

ExitCode print_launcher(const std::string& text) {
  try {
    const Launcher launcher(text);
    launcher.require_found();
    for (const std::string& word : launcher.command_line()) results::print(word + '\0');
    return ExitCode::ok;
  } catch (const std::invalid_argument& error) {
    return Ranks(Ranks::Alone{}).report_and_abort(error);
  }
}

}  // namespace

ExitCode serve_probe(const std::string& kind, const std::string& request) {
  if (kind == "launcher") return print_launcher(request);
  const ProbeRequest parsed =
      request_from_json(results::parse_json(request, "a probe's request", results::Syntax::strict));
  if (kind == "link" || kind == "gpus") return serve_pair(kind == "gpus", parsed);
  HostResult host;  // An empty result is the answer to a ping.
  if (kind == "unit") host.units.push_back(probe_unit(parsed));
  if (kind == "host") {
    // After a signal, a wrong result is still reported, even if other units have not finished.
    catch_stop_signals();
    const std::optional<HostResult> found = probe_host(parsed, allowed_cpus(), stop_was_signalled);
    if (!found) return ExitCode::stopped;
    host = *found;
  }
  print_answer(to_json(host));
  return ExitCode::ok;
}

}  // namespace fusedstep::suite
