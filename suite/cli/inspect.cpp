#include <filesystem>

#include <boost/json/value_from.hpp>
#include <fmt/format.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/checkpoint/checkpoint.hpp>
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

Outcome inspect_folder(const std::string& folder) {
  Outcome outcome{"", boost::json::array()};
  for (const std::string& path : checkpoint::list_files(folder)) {
    try {
      const Inspection inspection = checkpoint::inspect(path);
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
