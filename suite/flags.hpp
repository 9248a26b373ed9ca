#pragma once

#include <functional>
#include <string>

#include <CLI/CLI.hpp>

#include <fusedstep/results/bad_input.hpp>

// What all commands' parsers have in common.
namespace fusedstep::suite {

/// An option whose text is converted by our own readers, for their spellings and their messages.
inline CLI::Option* add_text(CLI::App& app, const std::string& flags, const char* type,
                             const std::string& help,
                             const std::function<void(const std::string&)>& take) {
  return app.add_option_function<std::string>(flags, take, help)
      ->type_name(type)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

/// Refuses a path that starts like a flag, since the real one was then left out.
inline std::string checked_path(const char* flag, const std::string& path,
                                std::string_view flag_start = "--") {
  if (path.empty() || path.starts_with(flag_start))
    results::bad_input("{} needs a path, not '{}'", flag, path);
  return path;
}

inline CLI::Option* add_path(CLI::App& app, const char* flag, const char* type,
                             const std::string& help, std::string& target,
                             std::string_view flag_start = "--") {
  return add_text(app, flag, type, help, [=, &target](const std::string& path) {
    target = checked_path(flag, path, flag_start);
  });
}

inline std::string see_help(const std::string& command) {
  return fmt::format("see fusedstep {}--help", command.empty() ? "" : command + ' ');
}

/// Returns the help or the version if that was asked for, and else nothing. Parsing sets `command`.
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
