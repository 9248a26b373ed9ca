#include <filesystem>
#include <set>

#include <boost/json/value_from.hpp>
#include <fmt/format.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/checkpoint/checkpoint.hpp>
#include <fusedstep/suite/checkpoint/shelf.hpp>
#include <fusedstep/suite/cli/commands.hpp>

namespace fusedstep::suite {
namespace {

using checkpoint::ArrayInfo;
using checkpoint::Inspection;

bool is_whole(const Inspection& inspection) {
  return std::ranges::all_of(inspection.arrays, &ArrayInfo::whole);
}

boost::json::object findings_of(const Inspection& inspection) {
  boost::json::array arrays;
  for (const ArrayInfo& array : inspection.arrays) {
    arrays.push_back({{"path", array.path},
                      {"type", array.type},
                      {"shape", boost::json::value_from(array.shape)},
                      {"bytes", array.bytes},
                      {"whole", array.whole}});
  }
  return {{"path", inspection.found.path},
          {"step", inspection.found.step},
          {"whole", is_whole(inspection)},
          {"part", inspection.part},
          {"parts", inspection.parts},
          {"settings", boost::json::value_from(inspection.found.settings)},
          {"progress", boost::json::value_from(inspection.progress)},
          {"notes", boost::json::value_from(inspection.found.notes)},
          {"arrays", arrays}};
}

std::string format_texts(const char* title, const checkpoint::Settings& texts) {
  std::vector<results::TextRow> rows;
  for (const auto& [name, text] : texts)
    rows.push_back({"  " + results::printable(name), results::printable(text)});
  return rows.empty() ? "" : fmt::format("{}\n{}", title, results::format_columns(rows, "<"));
}

/// The weights by name, and the other arrays by their group.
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

std::string verdict_line(const Inspection& inspection) {
  const auto damaged = std::ranges::find_if_not(inspection.arrays, &ArrayInfo::whole);
  return results::printable(fmt::format(
             "{}: step {}{}, {}", inspection.found.path, inspection.found.step,
             inspection.parts > 0
                 ? fmt::format(", the part of rank {} of {}", inspection.part, inspection.parts)
                 : "",
             damaged == inspection.arrays.end()
                 ? "whole"
                 : "damaged: the checksum of " + damaged->path + " does not hold")) +
         '\n';
}

struct Outcome {
  std::string text;
  boost::json::value findings;
  bool whole = true;
};

Outcome inspect_file(const std::string& path) {
  const Inspection inspection = checkpoint::inspect(path);
  return {format_texts("Settings", inspection.found.settings) +
              format_texts("Progress", inspection.progress) +
              format_texts("Notes", inspection.found.notes) + format_arrays(inspection.arrays) +
              '\n' + verdict_line(inspection),
          findings_of(inspection), is_whole(inspection)};
}

/// Refuses a file that is whole in itself, but from which `--resume` could not go on here.
void require_in_place(const Inspection& inspection, const std::string& folder,
                      const std::set<std::string>& listed) {
  using checkpoint::FileName;
  const checkpoint::Found& found = inspection.found;
  // A rank's own folder can be inspected too.
  if (found.path == FileName{found.step, checkpoint::shared_part}.path_in(folder)) return;
  if (inspection.parts == 0 || found.path != FileName{found.step, inspection.part}.path_in(folder))
    results::bad_input("{} is not where it was written: it holds step {}", found.path, found.step);
  for (int part = 0; part < inspection.parts; ++part) {
    const std::string other = FileName{found.step, part}.path_in(folder);
    if (!listed.contains(other))
      results::bad_input("{} needs {}, which is missing or on another node", found.path, other);
  }
}

Outcome inspect_folder(const std::string& folder) {
  Outcome outcome{"", boost::json::array()};
  const std::vector<std::string> paths = checkpoint::list_files(folder);
  const std::set<std::string> listed(paths.begin(), paths.end());
  for (const std::string& path : paths) {
    try {
      const Inspection inspection = checkpoint::inspect(path);
      if (is_whole(inspection)) require_in_place(inspection, folder, listed);
      outcome.text += verdict_line(inspection);
      outcome.findings.as_array().push_back(findings_of(inspection));
      outcome.whole = outcome.whole && is_whole(inspection);
    } catch (const std::invalid_argument& error) {
      outcome.text += results::printable(error.what()) + '\n';
      outcome.findings.as_array().push_back(
          {{"path", path}, {"whole", false}, {"reason", error.what()}});
      outcome.whole = false;
    }
  }
  if (outcome.text.empty()) results::bad_input("{} holds no checkpoint", folder);
  return outcome;
}

}  // namespace

bool print_inspection(const CommandLine& line) {
  checkpoint::silence_hdf5();
  std::error_code ignored;
  const Outcome outcome = std::filesystem::is_directory(line.subject, ignored)
                              ? inspect_folder(line.subject)
                              : inspect_file(line.subject);
  const std::string text = results::format_json(outcome.findings);
  results::print(line.json ? text : outcome.text);
  if (!line.run.out.empty()) results::write_file(line.run.out, text);
  return outcome.whole;
}

}  // namespace fusedstep::suite
