#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <numeric>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/suite/job/ranks.hpp>
#include <fusedstep/suite/job/runtime.hpp>
#include <fusedstep/suite/job/topology.hpp>
#include <fusedstep/suite/launch/launcher.hpp>
#include <fusedstep/suite/launch/shell_words.hpp>
#include <fusedstep/suite/launch/slurm.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

bool can_start(const std::string& name) { return !find_program(name).empty(); }

/// Returns the words of a launcher that a report would hide, and their parts after an =, the
/// longest first.
std::vector<std::string> secrets_among(const std::vector<std::string>& words) {
  const std::vector<std::string> shown =
      split_shell_words(results::without_secrets(quoted_command(words))).value_or(words);
  std::vector<std::string> secrets;
  for (std::size_t i = 0; i < std::min(words.size(), shown.size()); ++i) {
    if (!shown[i].ends_with("***")) continue;
    secrets.push_back(words[i].substr(words[i].find('=') + 1));
    secrets.push_back(words[i]);
  }
  // A short value, such as the 1 of -x DEBUG=1, would match all over a message.
  std::erase_if(secrets, [](const std::string& secret) { return secret.size() < 4; });
  std::ranges::sort(secrets, std::greater(), &std::string::size);
  return secrets;
}

/// Returns the fewest nodes that hold `ranks` ranks, or all nodes if the ranks do not fit. It never
/// returns more nodes than ranks.
std::int64_t fewest_nodes(std::vector<std::int64_t> ranks_by_node, std::int64_t ranks) {
  std::ranges::sort(ranks_by_node, std::greater());
  std::int64_t nodes = 0;
  for (std::int64_t held = 0; held < ranks && nodes < std::ssize(ranks_by_node); ++nodes)
    held += ranks_by_node[nodes];
  return std::min(nodes, ranks);
}

}  // namespace

Launcher::Launcher(const std::string& text) {
  const std::string name = normalized_name(text);
  const bool in_job = std::getenv("SLURM_JOB_ID") != nullptr && can_start("srun");
  if (name == "none" || (name == "auto" && mpi_library().empty() && !in_job)) return;
  if (name == "auto") {
    const char* const of_mpi = !can_start("mpirun") && can_start("mpiexec") ? "mpiexec" : "mpirun";
    words_ = {in_job ? "srun" : of_mpi};
  } else if (can_start(text)) {
    words_ = {text};
  } else if (const auto words = split_shell_words(text)) {
    words_ = *words;
  } else {
    results::bad_input("--launcher has a quote that is not closed, or ends in a backslash");
  }
  if (words_.empty()) results::bad_input("--launcher is empty; give such as mpirun, srun or none");
}

void Launcher::require_found() const {
  if (is_none() || can_start(words_[0])) return;
  results::bad_input(
      "--launcher: there is no program '{}'; give such as mpirun or srun, or none for one rank",
      results::without_secrets(words_[0]));
}

bool Launcher::has_word(std::string_view part) const {
  return std::any_of(words_.begin() + 1, words_.end(),
                     [&](const std::string& word) { return word.find(part) != std::string::npos; });
}

bool Launcher::has_flag(std::initializer_list<std::string_view> starts) const {
  return std::any_of(words_.begin() + 1, words_.end(), [&](const std::string& word) {
    return std::ranges::any_of(starts,
                               [&](std::string_view start) { return word.starts_with(start); });
  });
}

bool Launcher::is_srun() const {
  return !is_none() && std::filesystem::path(words_[0]).filename() == "srun";
}

std::vector<std::string> Launcher::substituted(
    const std::map<std::string, std::string>& values) const {
  std::vector<std::string> words = words_;
  for (std::string& word : words) {
    for (const auto& [name, value] : values) boost::replace_all(word, name, value);
  }
  return words;
}

void Launcher::add_mpi_plugin(std::vector<std::string>& words) const {
  if (!is_srun() || has_flag({"--mpi"}) || mpi_library().empty()) return;
  if (!needs_pmix_) needs_pmix_ = slurm::needs_pmix(words_[0]);
  if (*needs_pmix_) words.emplace_back("--mpi=pmix");
}

void Launcher::add_gpu_binding(std::vector<std::string>& words) const {
  if (is_srun() && slurm::binds_gpus_implicitly() && !has_flag({"--gpu-bind", "--tres-bind"}))
    words.emplace_back("--gpu-bind=none");
}

void Launcher::add_gpus_per_node(std::vector<std::string>& words) const {
  const std::int64_t gpus = slurm::gpus_per_node();
  if (gpus > 0 && !has_flag({"-G", "--gpus", "--gres"}))
    words.push_back(fmt::format("--gpus-per-node={}", gpus));
}

std::vector<std::string> Launcher::command_line() const {
  std::vector<std::string> words = words_;
  add_gpu_binding(words);
  add_mpi_plugin(words);
  return words;
}

Command Launcher::prefix_on(const std::vector<std::string>& hosts, int ranks_each) const {
  const std::string names = fmt::to_string(fmt::join(hosts, ","));
  const std::string ranks = fmt::to_string(std::ssize(hosts) * ranks_each);
  Command command{substituted({{"{ranks}", ranks}, {"{hosts}", names}})};
  std::vector<std::string>& words = command.words;
  // If one of these variables is set, srun ignores --whole, and a probe would see only a few cores
  // or one GPU of its host.
  if (is_srun()) command.unset = slurm::per_task_variables();
  if (is_none() || has_word("{hosts}")) return command;
  if (!has_word("{ranks}")) words.insert(words.end(), {"-n", ranks});
  if (is_srun()) {
    words.insert(words.end(),
                 {fmt::format("--nodes={}", hosts.size()), "--nodelist=" + names,
                  fmt::format("--ntasks-per-node={}", ranks_each), "--distribution=block",
                  "--overlap", "--whole", "--cpu-bind=none", "--kill-on-bad-exit=1"});
    add_gpus_per_node(words);
    add_mpi_plugin(words);
  } else {
    const std::string slots = fmt::format(":{}", ranks_each);
    words.insert(words.end(), {"--host", fmt::format("{}{}", fmt::join(hosts, slots + ','), slots),
                               "--bind-to", "none"});
  }
  return command;
}

Command Launcher::prefix(int ranks, int threads, bool on_gpus) const {
  Command command{
      substituted({{"{ranks}", fmt::to_string(ranks)}, {"{threads}", fmt::to_string(threads)}})};
  std::vector<std::string>& words = command.words;
  if (is_none() || has_word("{ranks}")) return command;
  words.insert(words.end(), {"-n", fmt::to_string(ranks)});
  if (is_srun()) {
    if (!has_word("{threads}")) words.push_back(fmt::format("--cpus-per-task={}", threads));
    add_step_resources(command, ranks, threads, on_gpus);
    add_gpu_binding(words);
    add_mpi_plugin(words);
  } else if (threads > 1 && !has_word("-bind-to") && !has_word("-map-by") &&
             !has_word("{threads}")) {
    // By default, Open MPI would bind all of a rank's threads to one core.
    words.insert(words.end(), {"--bind-to", "none"});
  }
  return command;
}

void Launcher::add_step_resources(Command& command, int ranks, int threads, bool on_gpus) const {
  // Without --mem=0, a job step of one thread would get only one CPU's part of the job's memory.
  if (!slurm::variable("SLURM_MEM_PER_CPU").empty() && !has_flag({"--mem=", "--mem-per-"}) &&
      std::ranges::count(words_, "--mem") == 0)
    command.words.emplace_back("--mem=0");

  std::vector<std::int64_t> capacity = ranks_by_node(threads);
  if (capacity.empty() || has_flag({"-N", "--nodes", "-w", "--nodelist", "--ntasks-per-node"}))
    return;
  const bool takes_gpus = on_gpus || !slurm::variable("SLURM_GPUS_PER_TASK").empty();
  for (const std::int64_t most :
       {slurm::tasks_per_node(), takes_gpus ? slurm::gpus_per_node() : 0}) {
    for (std::int64_t& held : capacity) held = most > 0 ? std::min(held, most) : held;
  }
  command.words.push_back(fmt::format("--nodes={}", fewest_nodes(capacity, ranks)));
  // With SLURM_GPUS set, srun would look for all of the job's GPUs on these few nodes.
  if (!slurm::variable("SLURM_GPUS").empty()) {
    command.unset.insert("SLURM_GPUS");
    add_gpus_per_node(command.words);
  }
}

std::vector<std::int64_t> Launcher::ranks_by_node(int threads) const {
  const bool takes_cores =
      !is_none() && (has_word("nomultithread") || has_word("--threads-per-core=1"));
  const std::int64_t most = takes_cores ? host_topology().count_cores() : INT64_MAX;
  std::vector<std::int64_t> nodes = slurm::cpus_of_nodes();
  for (std::int64_t& count : nodes) count = std::min(count, most) / threads;
  return nodes;
}

std::int64_t Launcher::available_ranks(int threads) const {
  const std::vector<std::int64_t> nodes = ranks_by_node(threads);
  return nodes.empty() ? std::ssize(allowed_cpus()) / threads
                       : std::reduce(nodes.begin(), nodes.end());
}

std::string Launcher::explain(ProcessResult end, double timeout, std::string_view otherwise) const {
  for (const std::string& secret : secrets_among(words_)) {
    boost::replace_all(end.output, secret, "***");
    boost::replace_all(end.errors, secret, "***");
  }
  return end.explain(timeout, otherwise);
}

void allow_oversubscription() {
  setenv("OMPI_MCA_rmaps_base_oversubscribe", "1", 0);
  setenv("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe", 0);
}

}  // namespace fusedstep::suite
