#include <array>
#include <filesystem>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/cli/results/output_flags.hpp>
#include <fusedstep/suite/flags.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

struct FormatName {
  std::string_view name, ending;
};

FormatName name_of(Format format) {
  // The names are in the order of `Format`.
  constexpr auto names = std::to_array<FormatName>({{"table", ".txt"},
                                                    {"json", ".json"},
                                                    {"markdown", ".md"},
                                                    {"junit", ".xml"},
                                                    {"csv", ".csv"},
                                                    {"gbench", ".json"},
                                                    {"html", ".html"}});
  return names.at(static_cast<std::size_t>(format));
}

/// Returns the names or the endings of a command's formats, separated by commas.
std::string list_formats(const OutputSpec& spec, std::string_view FormatName::* member) {
  std::vector<std::string_view> texts;
  texts.reserve(spec.formats.size());
  for (const Format format : spec.formats) texts.push_back(name_of(format).*member);
  return fmt::to_string(fmt::join(texts, ", "));
}

/// Returns the format that a path's ending stands for. Any other ending gives JSON, or the default
/// format of a command that has no JSON.
Format format_of_path(const std::string& path, const OutputSpec& spec) {
  for (const Format format : spec.formats) {
    if (normalized_name(path).ends_with(name_of(format).ending)) return format;
  }
  return spec.has(Format::json) ? Format::json : spec.formats[0];
}

std::string output_path(const std::string& given) {
  return given == "-" ? std::string(results::standard_output) : checked_path("--out", given);
}

}  // namespace

void OutputFlags::add_to(CLI::App& app, const OutputSpec& spec) {
  if (spec.default_path != nullptr) {
    add_path(app, "--out", "FILE", spec.help, only_path_);
    return;
  }
  add_text(app, "--format", "NAME",
           list_formats(spec, &FormatName::name) + "; of --out, or else of standard output",
           [this](const std::string& name) { format_ = normalized_name(name); });
  app.add_option("--out", paths_,
                 fmt::format("Write there, as its ending says: {}. May be repeated",
                             list_formats(spec, &FormatName::ending)))
      ->type_name("FILE")
      ->allow_extra_args(false);
  if (spec.has(Format::json)) app.add_flag("--json", json_, "As --format json");
}

Format OutputFlags::chosen_format(const OutputSpec& spec) const {
  if (format_.empty()) return json_ ? Format::json : spec.formats[0];
  static const std::map<std::string, std::string_view> synonyms{
      {"text", "table"}, {"benchmark", "gbench"}, {"google_benchmark", "gbench"}};
  const std::string_view wanted = synonyms.contains(format_) ? synonyms.at(format_) : format_;
  for (const Format format : spec.formats) {
    if (wanted != name_of(format).name && wanted != name_of(format).ending.substr(1)) continue;
    if (json_ && format != Format::json)
      results::bad_input("give either --json or --format {}", format_);
    return format;
  }
  results::bad_input("unknown format '{}'; choose from {}", format_,
                     list_formats(spec, &FormatName::name));
}

std::vector<Output> OutputFlags::outputs(const OutputSpec& spec) const {
  const Format format = chosen_format(spec);
  const bool format_was_given = json_ || !format_.empty();
  std::vector<Output> all;
  all.reserve(paths_.size() + 2);
  for (const std::string& path : paths_)
    all.push_back({format_was_given ? format : format_of_path(path, spec), output_path(path)});
  if (spec.default_path != nullptr) {
    all.push_back({.format = format,
                   .path = only_path_.empty() ? spec.default_path : output_path(only_path_),
                   .is_default = only_path_.empty()});
  }

  const std::string terminal(results::standard_output);
  if (all.empty()) return {{format, terminal}};
  if (spec.has(Format::table) && std::ranges::count(all, terminal, &Output::path) == 0)
    all.push_back({Format::table, terminal});
  return all;
}

void require_safe_outputs(const std::vector<Output>& outputs, results::OutputKind kind) {
  namespace fs = std::filesystem;
  std::vector<fs::path> targets;
  for (const Output& output : outputs) {
    results::require_replaceable(output.path, kind,
                                 output.is_default ? "the default --out" : "--out");
    if (results::is_stream(output.path)) continue;
    targets.push_back(fs::weakly_canonical(fs::absolute(output.path)));
    if (std::ranges::count(targets, targets.back()) > 1)
      results::bad_input("--out {} is given twice", output.path);
  }
}

}  // namespace fusedstep::suite
