#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iomanip>
#include <sstream>

#include <fmt/format.h>
#include <unistd.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/job/ranks.hpp>
#include <fusedstep/suite/job/runtime.hpp>
#include <fusedstep/suite/sweep/launcher.hpp>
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

std::string filled_in(std::string word, int ranks, int threads) {
  for (const auto& [name, value] :
       {std::pair{std::string_view("{ranks}"), ranks}, {"{threads}", threads}}) {
    for (std::size_t at = 0; (at = word.find(name, at)) != std::string::npos;)
      word.replace(at, name.size(), fmt::to_string(value));
  }
  return word;
}

}  // namespace

Launcher::Launcher(const std::string& text) {
  const std::string name = folded(text);
  if (name == "none" || (name == "auto" && mpi_library().empty())) return;
  if (name == "auto") {
    const bool in_job = std::getenv("SLURM_JOB_ID") != nullptr && can_start("srun");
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

std::vector<std::string> Launcher::prefix(int ranks, int threads) const {
  std::vector<std::string> words(words_.size());
  std::ranges::transform(words_, words.begin(),
                         [&](const std::string& word) { return filled_in(word, ranks, threads); });
  if (is_none() || has_word("{ranks}")) return words;
  words.insert(words.end(), {"-n", fmt::to_string(ranks)});
  if (std::filesystem::path(words_[0]).filename() == "srun") {
    if (!has_word("{threads}")) words.push_back(fmt::format("--cpus-per-task={}", threads));
    if (!has_word("--mpi") && std::getenv("SLURM_MPI_TYPE") == nullptr)
      words.emplace_back("--mpi=pmix");
  } else if (threads > 1 && !has_word("-bind-to") && !has_word("-map-by") &&
             !has_word("{threads}")) {
    // Open MPI would give all of a rank's threads one core.
    words.insert(words.end(), {"--bind-to", "none"});
  }
  return words;
}

std::int64_t ranks_at_hand(int threads) {
  const char* const granted = std::getenv("SLURM_JOB_CPUS_PER_NODE");
  if (granted == nullptr || *granted == '\0') return std::ssize(allowed_cpus()) / threads;
  std::int64_t ranks = 0;
  // Such as "72(x2),36".
  for (const std::string_view part : split(granted, ",")) {
    const std::string text(part);
    const std::size_t times = text.find("(x");
    ranks += std::strtol(text.c_str(), nullptr, 10) / threads *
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
