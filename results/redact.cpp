#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <fusedstep/results/redact.hpp>

namespace fusedstep::results {
namespace {

/// Returns $HOME both as it is set and with symbolic links resolved, the longer first.
std::vector<std::string> find_home_folders() {
  const char* const home = std::getenv("HOME");
  if (home == nullptr || *home != '/') return {};
  std::error_code absent;
  std::vector<std::string> folders{home, std::filesystem::canonical(home, absent).string()};
  for (std::string& folder : folders) folder.erase(folder.find_last_not_of('/') + 1);
  std::erase(folders, "");
  std::ranges::sort(folders, std::greater(), &std::string::size);
  return folders;
}

const std::vector<std::string>& home_folders() {
  static const std::vector<std::string> folders = find_home_folders();
  return folders;
}

bool is_in_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '_' || c == '-' ||
         c == '~' || static_cast<unsigned char>(c) >= 0x80;
}

/// Whether a path can start after this text: at a separator, or after a flag such as -I.
bool ends_before_path(std::string_view text) {
  const bool ends_in_flag = text.size() >= 2 && text[text.size() - 2] == '-' &&
                            (text.size() == 2 || text[text.size() - 3] == ' ');
  return text.empty() || !is_in_name(text.back()) || ends_in_flag;
}

/// Whether the value of this flag or variable says only where and how ranks run.
bool is_harmless(const std::string& name) {
  static const RE2 harmless(
      "-[nNcHw]|-?-(np|ppn|nodes|ntasks|ntasks-per-node|cpus-per-task|gpus|gpus-per-(node|task)|"
      "mem|"
      "map-by|bind-to|rank-by|cpu-bind|gpu-bind|distribution|hint|mpi|hosts?|nodelist|partition)|"
      "OMP_[A-Z_]+|CUDA_VISIBLE_DEVICES");
  return RE2::FullMatch(name, harmless);
}

/// Returns one word of a launcher's command line as it may be shown. `before` is the previous word.
std::string shown_word(const std::string& word, const std::string& before) {
  static const RE2 plain(R"(-[A-Za-z]|--[a-z][a-z0-9_-]*|-(np|ppn|hosts?|[a-z]+-(to|by)|g?env)|)"
                         R"(\{[a-z]+\}|mpirun|mpiexec|srun|env|taskset|numactl|\*\*\*)");
  static const RE2 assignment(R"((--[a-z][a-z0-9_-]*|[A-Z_][A-Z0-9_]*)=.*)");
  std::string name;
  if (RE2::FullMatch(word, assignment, &name)) return is_harmless(name) ? word : name + "=***";
  const bool is_program = before.empty() && word.find('=') == std::string::npos;
  return is_program || is_harmless(before) || RE2::FullMatch(word, plain) ? word : "***";
}

void redact_launcher(json::value& launcher, std::size_t from = 0) {
  if (json::string* text = launcher.if_string()) {
    const std::string whole(*text);
    *text = whole.substr(0, from) + without_secrets(whole.substr(from));
  }
}

void redact(json::value& value) {
  constexpr std::string_view joined_flag = "--launcher=";
  if (json::string* text = value.if_string()) {
    if (text->starts_with(joined_flag)) redact_launcher(value, joined_flag.size());
    if (text->find('/') != json::string::npos) *text = without_home(std::string(*text));
  } else if (json::array* items = value.if_array()) {
    bool follows_flag = false;
    for (json::value& item : *items) {
      if (follows_flag) redact_launcher(item);
      follows_flag = item.is_string() && item.get_string() == "--launcher";
      redact(item);
    }
  } else if (json::object* members = value.if_object()) {
    for (auto& member : *members) {
      if (member.key() == "launcher") redact_launcher(member.value());
      redact(member.value());
    }
  }
}

}  // namespace

std::string without_home(std::string text) {
  for (const std::string& home : home_folders()) {
    for (std::size_t at = 0; (at = text.find(home, at)) != std::string::npos; ++at) {
      const std::size_t end = at + home.size();
      if (ends_before_path(std::string_view(text).substr(0, at)) &&
          (end == text.size() || !is_in_name(text[end])))
        text.replace(at, home.size(), "~");
    }
  }
  return text;
}

std::string without_secrets(std::string_view launcher) {
  // A quoted part stays with its word, so that no piece of a value is taken for a flag.
  static const RE2 next_word(R"(\s*((?:"(?:\\.|[^"\\])*"?|'[^']*'?|\\.?|[^\s"'\\])+))",
                             RE2::Latin1);
  re2::StringPiece rest(launcher.data(), launcher.size());
  std::vector<std::string> shown;
  for (std::string word, before; RE2::Consume(&rest, next_word, &word); before = word)
    shown.push_back(shown_word(word, before));
  return without_home(fmt::to_string(fmt::join(shown, " ")));
}

json::value redacted(json::value document) {
  redact(document);
  return document;
}

}  // namespace fusedstep::results
