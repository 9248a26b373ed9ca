#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/results/history/change_points.hpp>
#include <fusedstep/results/planted.hpp>
#include <fusedstep/results/store/launches.hpp>

// Finds the runs at which cases changed, in a long sequence of launches. A run is the launches that
// have one --run-id, or a single launch without one.
namespace fusedstep::results {

struct HistoryOptions {
  double threshold = 0.05;
  RelativeTo relative_to = RelativeTo::none;
  bool by_host = false;
};

/// One case in one launch.
struct Occurrence {
  const Launch* launch;
  const CaseSummary* summary;
  std::size_t run;  ///< The index in `HistoryGroup::runs`.
};

/// One case in one run: its first launch there, and the median over the run's launches.
struct RunValue {
  Occurrence first;
  double value;
};

/// The time series of one case on one kind of hardware.
struct Series {
  std::string name;
  /// The launch that represents the newest run: one that was wrong or failed, or else the median
  /// one.
  Occurrence newest;
  RelativeTo relative_to = RelativeTo::none;
  std::vector<RunValue> points = {};
  std::vector<Segment> segments = {};  ///< The segments of the points' logarithms.
};

/// One change of one case. docs/regressions.md describes the kinds.
struct Change {
  enum class Kind : std::uint8_t {
    level,
    unconfirmed,  ///< The last runs differ, but are too few for a new level.
    digest,
    odd_digest,  ///< The digest differs in one launch only.
    wrong,
    failed,
    missing  ///< A case that ran regularly has stopped.
  };

  Kind kind;
  std::size_t series;  ///< The index in `HistoryGroup::series`.
  std::string description;
  json::value before = {}, after = {};
  bool recovered = false;  ///< Whether the case is ok again after this failure.
};

std::string_view to_string(Change::Kind kind);

/// A launch at which cases changed.
struct Event {
  const Launch* launch;
  /// The launch before it that had those cases, or `launch` itself if there is none.
  const Launch* previous;
  std::size_t run;
  std::vector<ContextDifference> context_changes = {};  ///< How the two launches' contexts differ.
  std::vector<Change> changes = {};
};

/// The history of the launches on one kind of hardware, or with --by-host on one set of hosts.
struct HistoryGroup {
  std::string name;
  std::size_t launches = 0;
  std::vector<const Launch*> runs = {};  ///< The first launch of each run.
  std::vector<Series> series = {};
  std::vector<Event> events = {};            ///< The oldest comes first.
  std::vector<std::string> unfinished = {};  ///< The newest run's incomplete reports.
  PlantedReports planted = {};
};

/// Groups the launches and finds the changes in each group. `launches` must be sorted from the
/// oldest to the newest, and must outlive the result.
std::vector<HistoryGroup> find_history(const std::vector<Launch>& launches,
                                       const HistoryOptions& options);

}  // namespace fusedstep::results
