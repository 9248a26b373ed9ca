#include <filesystem>
#include <map>
#include <set>

#include <boost/json/value_from.hpp>
#include <fmt/format.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/checkpoint/checkpoint.hpp>
#include <fusedstep/suite/checkpoint/directory.hpp>
#include <fusedstep/suite/cli/commands.hpp>
#include <fusedstep/suite/text.hpp>
#include <fusedstep/suite/train/stored_recipe.hpp>

namespace fusedstep::suite {
namespace {

using checkpoint::ArrayInfo;
using checkpoint::FileName;
using checkpoint::Inspection;

bool is_intact(const Inspection& inspection) { return inspection.damage.empty(); }

/// Returns the options of the training that wrote a checkpoint, with its seed, if it holds them.
checkpoint::Settings recipe_in(const checkpoint::Found& found) {
  checkpoint::Settings options = stored_options(found.notes);
  if (!options.empty() && found.settings.contains("seed"))
    options["seed"] = found.settings.at("seed");
  return options;
}

/// Returns the notes that are not part of the recipe.
checkpoint::Settings other_notes(checkpoint::Settings notes) {
  std::erase_if(notes, [](const auto& note) { return is_stored_option(note.first); });
  return notes;
}

/// Returns the recipe as a command, and the commit that wrote it, or nothing without a recipe.
std::string format_recipe(const checkpoint::Found& found) {
  std::string flags;
  for (const auto& [name, text] : recipe_in(found)) {
    const bool is_switch = text == "true" || text == "false";
    flags += fmt::format(" --{}{}", text == "false" ? "no-" : "", dashed(name));
    if (!is_switch) flags += text.find(' ') == std::string::npos ? " " + text : " '" + text + "'";
  }
  if (flags.empty()) return "";
  const auto commit = found.notes.find("commit");
  return fmt::format("Recipe\n  fusedstep train{}\n  written by commit {}\n",
                     results::printable(flags),
                     commit != found.notes.end() ? results::printable(commit->second) : "unknown");
}

boost::json::object to_json(const Inspection& inspection) {
  boost::json::array arrays;
  for (const ArrayInfo& array : inspection.arrays) {
    arrays.push_back({{"path", array.path},
                      {"type", array.type},
                      {"shape", boost::json::value_from(array.shape)},
                      {"bytes", array.bytes},
                      {"whole", array.whole}});
  }
  boost::json::object json{{"path", inspection.found.path},
                           {"step", inspection.found.step},
                           {"whole", is_intact(inspection)},
                           {"part", inspection.part},
                           {"parts", inspection.parts},
                           {"settings", boost::json::value_from(inspection.found.settings)},
                           {"progress", boost::json::value_from(inspection.progress)},
                           {"notes", boost::json::value_from(other_notes(inspection.found.notes))},
                           {"arrays", arrays}};
  if (const checkpoint::Settings recipe = recipe_in(inspection.found); !recipe.empty())
    json["recipe"] = boost::json::value_from(recipe);
  if (inspection.found.notes.contains("commit"))
    json["commit"] = inspection.found.notes.at("commit");
  if (!is_intact(inspection)) json["reason"] = inspection.damage;
  return json;
}

std::string format_texts(const char* title, const checkpoint::Settings& texts) {
  std::vector<results::TextRow> rows;
  for (const auto& [name, text] : texts)
    rows.push_back({"  " + results::printable(name), results::printable(text)});
  return rows.empty() ? "" : fmt::format("{}\n{}", title, results::format_columns(rows, "<"));
}

/// Lists the weights and any damaged array by name, and then sums up the arrays of each group.
std::string format_arrays(const std::vector<ArrayInfo>& arrays) {
  constexpr std::size_t most_rows = 500;
  std::vector<results::TextRow> rows;
  std::map<std::string, std::pair<std::int64_t, std::int64_t>> groups;
  for (const ArrayInfo& array : arrays) {
    if ((array.path.starts_with("weights/") || !array.whole) && rows.size() < most_rows) {
      rows.push_back({"  " + results::printable(array.path),
                      fmt::format("{} of {}", fmt::join(array.shape, "x"), array.type),
                      array.whole ? "" : "DAMAGED"});
    }
    auto& [count, bytes] = groups[array.path.substr(0, array.path.rfind('/'))];
    ++count;
    bytes += array.bytes;
  }
  std::vector<results::TextRow> sums;
  sums.reserve(groups.size());
  for (const auto& [group, sum] : groups) {
    sums.push_back({"  " + results::printable(group), fmt::to_string(sum.first),
                    results::format_bytes(static_cast<double>(sum.second))});
  }
  return fmt::format("Tensors\n{}Arrays\n{}", results::format_columns(rows, "<"),
                     results::format_columns(sums, "<>"));
}

std::string summary_line(const Inspection& inspection) {
  return results::printable(fmt::format(
             "{}: step {}{}, {}", inspection.found.path, inspection.found.step,
             inspection.parts > 0
                 ? fmt::format(", the part of rank {} of {}", inspection.part, inspection.parts)
                 : "",
             is_intact(inspection) ? "whole" : "damaged: " + inspection.damage)) +
         '\n';
}

struct InspectionOutput {
  std::string text;
  boost::json::value json;
  bool whole = true;
};

InspectionOutput inspect_file(const std::string& path) {
  const Inspection inspection = checkpoint::inspect(path);
  return {.text = format_recipe(inspection.found) +
                  format_texts("Settings", inspection.found.settings) +
                  format_texts("Progress", inspection.progress) +
                  format_texts("Notes", other_notes(inspection.found.notes)) +
                  format_arrays(inspection.arrays) + '\n' + summary_line(inspection),
          .json = to_json(inspection),
          .whole = is_intact(inspection)};
}

using Paths = std::map<FileName, std::string>;

/// Returns the files that `--resume` would read. They include a staged file if another rank's file
/// of that step has its final name.
Paths files_to_resume_from(const std::string& folder) {
  const checkpoint::Listing listing(folder);
  Paths paths;
  std::set<std::int64_t> committed;
  for (const FileName& name : listing.files) {
    paths[name] = name.path_in(folder);
    if (name.part != checkpoint::shared_part) committed.insert(name.step);
  }
  for (const FileName& name : listing.staged) {
    if (committed.contains(name.step)) paths.emplace(name, name.staged_in(folder));
  }
  return paths;
}

/// Refuses a file whose name or folder is not the one that it was saved under.
void require_in_place(const Inspection& inspection, FileName name, const std::string& folder) {
  const checkpoint::Found& found = inspection.found;
  if (found.step != name.step)
    results::bad_input("{} is not where it was written: it holds step {}", found.path, found.step);
  const int part = inspection.parts > 0 ? inspection.part : checkpoint::shared_part;
  // A rank's own folder can be inspected too.
  const bool is_own_folder =
      name.part == checkpoint::shared_part &&
      std::filesystem::canonical(folder).filename() == fmt::format("ckpt_{}", part);
  if (part != name.part && !is_own_folder) {
    results::bad_input("{} is not where it was written: it belongs in {}", found.path,
                       FileName{.step = name.step, .part = part}.folder_in(folder));
  }
}

/// Refuses a rank's file if it is not from the same save as `first`, or if a part of that save is
/// missing.
void require_one_save(const Inspection& inspection, const Inspection& first,
                      const std::string& folder, const Paths& paths) {
  // Such a file is left from a job of more ranks, and is never read.
  if (inspection.part >= first.parts) return;
  const checkpoint::Found& found = inspection.found;
  if (inspection.set != first.set) {
    results::bad_input("{} is damaged: it was not written together with {}", found.path,
                       first.found.path);
  }
  for (int part = 0; part < first.parts; ++part) {
    if (const FileName other{.step = found.step, .part = part}; !paths.contains(other)) {
      results::bad_input("{} needs {}, which is missing or on another node", found.path,
                         other.path_in(folder));
    }
  }
}

InspectionOutput inspect_folder(const std::string& folder) {
  InspectionOutput output{.text = "", .json = boost::json::array()};
  const Paths paths = files_to_resume_from(folder);
  std::optional<Inspection> first_part;  // The first file of the current step.
  std::string newest_recipe;
  for (const auto& [name, path] : paths) {
    try {
      const Inspection inspection = checkpoint::inspect(path);
      require_in_place(inspection, name, folder);
      if (name.part != checkpoint::shared_part) {
        if (!first_part || first_part->found.step != name.step) first_part = inspection;
        if (is_intact(inspection)) require_one_save(inspection, *first_part, folder, paths);
      }
      output.text += summary_line(inspection);
      newest_recipe = format_recipe(inspection.found);
      output.json.as_array().push_back(to_json(inspection));
      output.whole = output.whole && is_intact(inspection);
    } catch (const std::invalid_argument& error) {
      output.text += results::printable(error.what()) + '\n';
      output.json.as_array().push_back(
          {{"path", path}, {"whole", false}, {"reason", error.what()}});
      output.whole = false;
    }
  }
  if (output.text.empty()) results::bad_input("{} holds no checkpoint", folder);
  output.text.insert(0, newest_recipe.empty() ? "" : newest_recipe + '\n');
  return output;
}

}  // namespace

bool print_inspection(const CommandLine& line) {
  checkpoint::silence_hdf5();
  std::error_code ignored;
  const InspectionOutput output = std::filesystem::is_directory(line.subject, ignored)
                                      ? inspect_folder(line.subject)
                                      : inspect_file(line.subject);
  const std::string text = results::format_json(output.json);
  results::print(line.json ? text : output.text);
  if (!line.run.out.empty()) results::write_file(line.run.out, text);
  return output.whole;
}

}  // namespace fusedstep::suite
