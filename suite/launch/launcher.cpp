#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iomanip>
#include <sstream>

#include <fmt/format.h>
#include <unistd.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/job/cpus.hpp>
#include <fusedstep/suite/job/ranks.hpp>
#include <fusedstep/suite/job/runtime.hpp>
#include <fusedstep/suite/launch/launcher.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

bool is_program(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::is_regular_file(path, absent) && access(path.c_str(), X_OK) == 0;
}

bool can_start(const std::string& name) {
  const char* const path = std::getenv("PATH");
  if (name.find('/') != std::string::npos) return is_program(name);
  return std::ranges::any_of(split(path != nullptr ? path : "", ":"), [&](std::string_view folder) {
    return is_program(std::filesystem::path(folder) / name);
  });
}

/// At blanks, unless they are in quotes.
std::vector<std::string> split_words(const std::string& text) {
  std::vector<std::string> words;
  std::istringstream stream(text);
  for (std::string word;
       stream >> std::ws >> std::quoted(word, stream.peek() == '\'' ? '\'' : '"');)
    words.push_back(word);
  return words;
}

}  // namespace

Launcher::Launcher(const std::string& text) {
  const std::string name = folded(text);
  const bool in_job = std::getenv("SLURM_JOB_ID") != nullptr && can_start("srun");
  if (name == "none" || (name == "auto" && mpi_library().empty() && !in_job)) return;
  if (name == "auto") {
    const char* const of_mpi = !can_start("mpirun") && can_start("mpiexec") ? "mpiexec" : "mpirun";
    words_ = {in_job ? "srun" : of_mpi};
  } else {
    words_ = is_program(text) ? std::vector{text} : split_words(text);
  }
  if (words_.empty()) results::bad_input("--launcher is empty; give such as mpirun, srun or none");
}

void Launcher::require_found() const {
  if (is_none() || can_start(words_[0])) return;
  results::bad_input(
      "--launcher: there is no program '{}'; give such as mpirun or srun, or none for one rank",
      words_[0]);
}

bool Launcher::has_word(std::string_view part) const {
  return std::any_of(words_.begin() + 1, words_.end(),
                     [&](const std::string& word) { return word.find(part) != std::string::npos; });
}

bool Launcher::is_srun() const {
  return !is_none() && std::filesystem::path(words_[0]).filename() == "srun";
}

std::vector<std::string> Launcher::filled_in(
    const std::map<std::string, std::string>& values) const {
  std::vector<std::string> words = words_;
  for (std::string& word : words) {
    for (const auto& [name, value] : values) {
      for (std::size_t at = 0; (at = word.find(name, at)) != std::string::npos; at += value.size())
        word.replace(at, name.size(), value);
    }
  }
  return words;
}

void Launcher::choose_pmix(std::vector<std::string>& words) const {
  if (!has_word("--mpi") && std::getenv("SLURM_MPI_TYPE") == nullptr && !mpi_library().empty())
    words.emplace_back("--mpi=pmix");
}

std::vector<std::string> Launcher::prefix_on(const std::vector<std::string>& hosts,
                                             int ranks_each) const {
  const std::string names = fmt::to_string(fmt::join(hosts, ","));
  const std::string ranks = fmt::to_string(std::ssize(hosts) * ranks_each);
  std::vector<std::string> words = filled_in({{"{ranks}", ranks}, {"{hosts}", names}});
  if (is_none() || has_word("{hosts}")) return words;
  if (!has_word("{ranks}")) words.insert(words.end(), {"-n", ranks});
  if (is_srun()) {
    words.insert(words.end(),
                 {fmt::format("--nodes={}", hosts.size()), "--nodelist=" + names,
                  fmt::format("--ntasks-per-node={}", ranks_each), "--distribution=block",
                  "--overlap", "--whole", "--cpu-bind=none", "--kill-on-bad-exit=1"});
    choose_pmix(words);
  } else {
    const std::string slots = fmt::format(":{}", ranks_each);
    words.insert(words.end(), {"--host", fmt::format("{}{}", fmt::join(hosts, slots + ','), slots),
                               "--bind-to", "none"});
  }
  return words;
}

std::vector<std::string> Launcher::prefix(int ranks, int threads) const {
  std::vector<std::string> words =
      filled_in({{"{ranks}", fmt::to_string(ranks)}, {"{threads}", fmt::to_string(threads)}});
  if (is_none() || has_word("{ranks}")) return words;
  words.insert(words.end(), {"-n", fmt::to_string(ranks)});
  if (is_srun()) {
    if (!has_word("{threads}")) words.push_back(fmt::format("--cpus-per-task={}", threads));
    choose_pmix(words);
  } else if (threads > 1 && !has_word("-bind-to") && !has_word("-map-by") &&
             !has_word("{threads}")) {
    // Open MPI would give all of a rank's threads one core.
    words.insert(words.end(), {"--bind-to", "none"});
  }
  return words;
}

void allow_oversubscription() {
  setenv("OMPI_MCA_rmaps_base_oversubscribe", "1", 0);
  setenv("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe", 0);
}

std::int64_t Launcher::ranks_at_hand(int threads) const {
  const char* const granted = std::getenv("SLURM_JOB_CPUS_PER_NODE");
  if (granted == nullptr || *granted == '\0') return std::ssize(allowed_cpus()) / threads;
  const bool takes_cores =
      !is_none() && (has_word("nomultithread") || has_word("--threads-per-core=1"));
  const std::int64_t most = takes_cores ? CpuTopology().count_cores() : INT64_MAX;
  std::int64_t ranks = 0;
  // Such as "72(x2),36".
  for (const std::string_view part : split(granted, ",")) {
    const std::string text(part);
    const std::size_t times = text.find("(x");
    ranks += std::min<std::int64_t>(std::strtol(text.c_str(), nullptr, 10), most) / threads *
             (times == std::string::npos ? 1 : std::strtol(text.c_str() + times + 2, nullptr, 10));
  }
  return ranks;
}

std::string quoted_command(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) {
    const bool is_plain = !word.empty() && std::ranges::all_of(word, [](unsigned char c) {
      return std::isalnum(c) != 0 ||
             std::string_view("-_=/.,:+%@").find(static_cast<char>(c)) != std::string::npos;
    });
    line += line.empty() ? "" : " ";
    line += is_plain ? word : fmt::format("'{}'", fmt::join(split(word, "'"), "'\\''"));
  }
  return line;
}

}  // namespace fusedstep::suite
