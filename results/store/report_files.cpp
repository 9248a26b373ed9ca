#include <algorithm>
#include <cstring>
#include <filesystem>
#include <set>

#include <strings.h>
#include <sys/stat.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/json_node.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/results/store/report_files.hpp>

namespace fusedstep::results {
namespace {

class Listing {
 public:
  void add(const std::filesystem::path& path, bool named) {
    struct stat status{};
    const bool exists = stat(path.c_str(), &status) == 0;
    if (!exists && named)
      bad_input("cannot read {}: {}", path.string(), std::generic_category().message(errno));
    const bool is_folder = exists && S_ISDIR(status.st_mode);
    if (!is_folder && !named) {
      if (strcasecmp(path.extension().c_str(), ".json") != 0) return;
      if (exists && !S_ISREG(status.st_mode)) return;  // Reading a pipe could take for ever.
    }
    const FileId id{status.st_dev, status.st_ino};
    if (exists && !seen_.insert(id).second) return;
    if (is_folder) {
      add_folder(path, named);
    } else {
      files.push_back({.path = path, .named = named, .id = id});
    }
  }

  std::vector<ReportFile> files;

 private:
  void add_folder(const std::filesystem::path& folder, bool named) {
    std::error_code error;
    std::vector<std::pair<bool, std::string>> entries;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      std::error_code unknown;
      if (!entry->path().filename().string().starts_with('.'))
        entries.emplace_back(entry->is_symlink(unknown), entry->path());
    }
    if (error) {
      files.push_back(
          {folder, named, fmt::format("cannot read {}: {}", folder.string(), error.message())});
    }
    // Symbolic links go last, so that a report is listed under its own name, and not under that of
    // a link such as "latest".
    std::ranges::sort(entries, [](const auto& left, const auto& right) {
      if (left.first != right.first) return right.first;
      return strverscmp(left.second.c_str(), right.second.c_str()) < 0;
    });
    for (const auto& [is_link, path] : entries) add(path, false);
  }

  std::set<FileId> seen_;
};

/// Whether a document is in one of the program's JSON formats other than the report.
bool is_other_format(const json::value& document, std::string_view schema) {
  boost::system::error_code absent;
  const json::value* maker = document.find_pointer("/context/executable", absent);
  if (schema.empty()) return maker != nullptr && *maker == "fusedstep";  // An export.
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"fusedstep-baseline/", "fusedstep-comparison/",
                                              "fusedstep-history/", "fusedstep-plan/",
                                              "fusedstep-profile/"},
      [&](std::string_view family) { return schema.starts_with(family); });
}

}  // namespace

std::vector<ReportFile> list_report_files(const std::vector<std::string>& paths) {
  Listing listing;
  for (const std::string& path : paths) listing.add(path, true);
  return std::move(listing.files);
}

std::vector<NamedReport> read_reports(const ReportFile& file) {
  if (!file.read_error.empty()) bad_input("{}", file.read_error);
  const json::value document = read_json(file.path);
  const Node top(document, file.path);
  const std::string schema = schema_of(document);
  std::vector<NamedReport> reports;
  if (!file.named && is_other_format(document, schema)) return reports;
  if (!schema.starts_with("fusedstep-baseline/")) {
    reports.push_back({without_home(file.path), report_from(top)});
    return reports;
  }
  require_schema(top, baseline_schema);
  for (const Node& entry : top.at("reports").items())
    reports.push_back({.name = without_home(entry.at("name").text()),
                       .report = report_from(entry.at("report")),
                       .pinned = true});
  return reports;
}

}  // namespace fusedstep::results
