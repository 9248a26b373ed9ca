#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/report.hpp>

// Finds and describes the reports that were made wrong or slow on purpose.
namespace fusedstep::results {

/// The key of the context's warning of a planted fault. Warnings outlive a resumed run's command.
inline constexpr const char* planted_fault_warning = "planted_fault";

/// Returns those of --plant-fault, --plant-slowdown and --slow-rank that a report was made with.
/// @param report A report of this or an earlier release.
std::vector<std::string> planted_flags(const Report& report);

/// Returns a paragraph for the end of a report's table, or nothing if nothing was planted.
/// @param report The report that is being shown.
std::string planted_notice(const Report& report);

/// A list of the reports that have a planted fault or slowdown.
class PlantedReports {
 public:
  /// Adds a report, unless it has no flags or was the last to be added.
  /// @param name The report's path.
  /// @param flags What `planted_flags` gave for it.
  void add(const std::string& name, const std::vector<std::string>& flags);

  /// @return Whether no report has been added.
  bool empty() const { return reports_.empty(); }
  /// @return Such as "a.json and b.json were made with --plant-slowdown".
  std::string clause() const;
  /// Returns a sentence that names the reports and their flags.
  /// @param place Where the reports are, such as " in the base".
  std::string sentence(std::string_view place = "") const;
  /// @return An object with `report` and `flags` for each report.
  json::array as_json() const;

 private:
  struct Entry {
    std::string name;
    std::vector<std::string> flags;
  };

  std::vector<Entry> reports_;
};

}  // namespace fusedstep::results
