#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <fusedstep/results/outputs.hpp>
#include <fusedstep/suite/cli/results/request.hpp>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace fusedstep::suite {

/// What a command can write.
struct OutputSpec {
  results::OutputKind kind;
  /// The first format is the default. If `Format::table` is among them, a table is also printed
  /// when the other outputs go to files.
  std::vector<Format> formats;
  /// If this is set, the command writes one file in the first format, and --out only names it.
  /// Otherwise the default is standard output, --out may be repeated, and there is a --format.
  const char* default_path = nullptr;
  const char* help = nullptr;  ///< The help of --out, for a command with a `default_path`.

  bool has(Format format) const { return std::ranges::count(formats, format) > 0; }
};

/// The flags --out, --format and --json.
class OutputFlags {
 public:
  /// Adds those of the flags that `spec` calls for. This object must outlive the parsing.
  void add_to(CLI::App& app, const OutputSpec& spec);

  /// Returns the outputs that the parsed flags ask for. Throws `std::invalid_argument` for a bad
  /// format or path.
  std::vector<Output> outputs(const OutputSpec& spec) const;

 private:
  Format chosen_format(const OutputSpec& spec) const;

  std::string only_path_;           ///< --out, for a command with a `default_path`.
  std::vector<std::string> paths_;  ///< --out, for the other commands.
  std::string format_;
  bool json_ = false;
};

/// Throws `std::invalid_argument` if an output cannot be written, would replace a file of another
/// kind, or is given twice.
void require_safe_outputs(const std::vector<Output>& outputs, results::OutputKind kind);

}  // namespace fusedstep::suite
