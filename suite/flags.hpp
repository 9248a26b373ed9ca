#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include <fusedstep/results/bad_input.hpp>

// What all commands' parsers have in common.
namespace fusedstep::suite {

/// What becomes of a flag that takes one value and is given several.
enum class Repeated : std::uint8_t {
  refused,
  /// The last value counts. This is for flags that change no case, so that the caller of a script
  /// can override the script's values.
  last_wins
};

/// Adds a flag whose text goes to `take` unconverted, so that the program's own readers decide the
/// spellings and the messages. `type` is what `--help` shows for the value.
inline CLI::Option* add_text(CLI::App& app, const std::string& flags, const char* type,
                             const std::string& help,
                             const std::function<void(const std::string&)>& take,
                             Repeated repeated = Repeated::refused) {
  const auto take_one = [=](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      if (repeated == Repeated::refused && text != texts.front()) {
        results::bad_input("{} takes one value, but is given both '{}' and '{}'", flags,
                           texts.front(), text);
      }
    }
    take(texts.back());
    return true;
  };
  return app.add_option(flags, CLI::callback_t(take_one), help)
      ->type_name(type)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

/// Refuses a path that starts like a flag, since the user has then left out the real path.
inline std::string checked_path(const char* flag, const std::string& path,
                                std::string_view flag_start = "--") {
  if (path.empty() || path.starts_with(flag_start))
    results::bad_input("{} needs a path, not '{}'", flag, path);
  return path;
}

inline CLI::Option* add_path(CLI::App& app, const char* flag, const char* type,
                             const std::string& help, std::string& target,
                             std::string_view flag_start = "--",
                             Repeated repeated = Repeated::refused) {
  const auto take = [=, &target](const std::string& path) {
    target = checked_path(flag, path, flag_start);
  };
  return add_text(app, flag, type, help, take, repeated);
}

inline std::string see_help(const std::string& command) {
  return fmt::format("see fusedstep {}--help", command.empty() ? "" : command + ' ');
}

/// Parses the command line. Returns the help or the version if that was asked for, and otherwise an
/// empty string. An error points to the help of `command`, which a callback may set meanwhile.
inline std::string parse_flags(CLI::App& app, int argc, const char* const* argv,
                               const std::string& command) {
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForVersion& version) {
    return std::string(version.what()) + '\n';
  } catch (const CLI::CallForHelp&) {
    return app.help();
  } catch (const CLI::ExtrasError&) {
    results::bad_input("unknown flag or argument '{}'; {}", app.remaining(true).front(),
                       see_help(command));
  } catch (const CLI::ParseError& error) {
    results::bad_input("{}; {}", error.what(), see_help(command));
  }
  return "";
}

}  // namespace fusedstep::suite
