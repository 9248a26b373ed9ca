#include <optional>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/gate/turn_folder.hpp>
#include <fusedstep/results/redact.hpp>

namespace fusedstep::results {
namespace {

std::optional<Launch> read_turn(const std::filesystem::path& path, const std::string& metric) {
  if (!std::filesystem::exists(path)) return std::nullopt;
  return summarize_launch({.name = without_home(path), .report = read_report(path)}, metric);
}

KeptProgramTurns read_program_turns(const std::filesystem::path& folder,
                                    const std::string& metric) {
  KeptProgramTurns turns{.identical = exists(folder / "identical"),
                         .is_script = exists(folder / "script")};
  if (exists(folder / "obstacle")) {
    const std::string text = read_file(folder / "obstacle", 1 << 20);
    turns.obstacle = without_home(text.substr(0, text.find('\n')));
  }
  for (std::size_t round = 1;; ++round) {
    std::optional<Launch> old = read_turn(folder / fmt::format("{}.old.json", round), metric);
    std::optional<Launch> next = read_turn(folder / fmt::format("{}.new.json", round), metric);
    if (!old || !next) {
      if (old) turns.unpaired_old.push_back(std::move(*old));
      if (next) turns.unpaired_next.push_back(std::move(*next));
      return turns;
    }
    turns.rounds.push_back({std::move(*old), std::move(*next)});
  }
}

}  // namespace

TurnFolder read_turn_folder(const std::filesystem::path& path, const std::string& metric) {
  std::error_code error;
  const std::filesystem::directory_iterator entries(path, error);
  if (error) bad_input("cannot read {}: {}", path.string(), error.message());
  TurnFolder folder{.first_night = exists(path / "first")};
  for (const std::filesystem::directory_entry& entry : entries) {
    if (entry.is_directory())
      folder.programs.emplace(entry.path().filename(), read_program_turns(entry.path(), metric));
  }
  return folder;
}

}  // namespace fusedstep::results
