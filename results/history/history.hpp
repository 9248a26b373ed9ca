#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/results/history/levels.hpp>
#include <fusedstep/results/store/launches.hpp>

namespace fusedstep::results {

struct HistoryOptions {
  double threshold = 0.05;
  Scale scale = Scale::none;
  bool by_host = false;
};

/// A case in one launch.
struct Sighting {
  const Launch* launch;
  const Reading* reading;
  std::size_t run;  ///< Of its group.
};

/// A case in one run: the median of the launches that share a run id.
struct Point {
  Sighting first;
  double value;
};

/// A case on one kind of hardware.
struct Series {
  std::string name;
  /// The middle launch of the newest run, or one that went wrong in it.
  Sighting newest;
  Scale scale = Scale::none;
  std::vector<Point> points = {};
  std::vector<Plateau> plateaus = {};  ///< Of the points' logarithms.
};

struct Change {
  enum class Kind : std::uint8_t {
    level,
    unconfirmed,  ///< The last runs stand out, but are too few for a level.
    digest,
    odd_digest,  ///< In one launch only.
    wrong,
    failed,
    missing  ///< From some run on, after it had been regular.
  };

  Kind kind;
  std::size_t series;
  std::string words;
  json::value before = {}, after = {};
  bool is_over = false;  ///< Of a failure: later launches succeeded.
};

std::string_view to_string(Change::Kind kind);

/// A launch at which cases changed.
struct Event {
  const Launch* launch;
  const Launch* previous;  ///< That had those cases. It is `launch` if there is none.
  std::size_t run;
  std::vector<Difference> beside = {};
  std::vector<Change> changes = {};
};

/// Launches on one kind of hardware, or on one set of hosts.
struct HistoryGroup {
  std::string name;
  std::size_t launches = 0;
  std::vector<const Launch*> runs = {};  ///< The first launch of each.
  std::vector<Series> series = {};
  std::vector<Event> events = {};            ///< From the oldest.
  std::vector<std::string> unfinished = {};  ///< Reports of the newest run.
};

/// It points into `launches`, which go from the oldest to the newest.
std::vector<HistoryGroup> find_history(const std::vector<Launch>& launches,
                                       const HistoryOptions& options);

}  // namespace fusedstep::results
